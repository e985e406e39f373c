package render

import (
	"github.com/depbroker/depbroker/internal/auth/certs"
)

type serviceBroker struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   Ref    `json:"metadata"`
	Spec       struct {
		URL      string `json:"url"`
		CABundle []byte `json:"caBundle,omitempty"`
		AuthInfo struct {
			Basic struct {
				SecretRef Ref `json:"secretRef"`
			} `json:"basic"`
		} `json:"authInfo"`
		RelistBehavior string `json:"relistBehavior"`
		RelistDuration string `json:"relistDuration"`
	} `json:"spec"`
}

// A Registration is what service-catalog needs in order to use a broker.
type Registration struct {
	Broker             Ref    // a ServiceBroker, or with no namespace a ClusterServiceBroker
	SecretNamespace    string // of a ClusterServiceBroker's Secret
	URL                string
	CA                 []byte // optional
	CAFile             string // or else has it
	Username, Password string
}

// ServiceCatalog makes a Secret, and the broker object that refers to it.
func ServiceCatalog(r Registration) ([]any, error) {
	b := serviceBroker{APIVersion: "servicecatalog.k8s.io/v1beta1", Kind: "ServiceBroker", Metadata: r.Broker}
	login := Ref{Name: r.Broker.Name + "-auth", Namespace: r.Broker.Namespace}
	b.Spec.AuthInfo.Basic.SecretRef = Ref{Name: login.Name}
	if r.Broker.Namespace == "" {
		// A ServiceBroker of the same name may keep its Secret in that namespace.
		login = Ref{Name: r.Broker.Name + "-cluster-auth", Namespace: r.SecretNamespace}
		b.Kind, b.Spec.AuthInfo.Basic.SecretRef = "ClusterServiceBroker", login
	}
	b.Spec.URL, b.Spec.CABundle = r.URL, r.CA
	// Left to itself, service-catalog reads the catalog once a day.
	b.Spec.RelistBehavior, b.Spec.RelistDuration = "Duration", "5m"
	if r.CAFile != "" {
		ca, err := certs.ReadFile(r.CAFile)
		if err != nil {
			return nil, err
		}
		b.Spec.CABundle = ca.PEM
	}
	return []any{opaqueSecret(login, map[string]string{"username": r.Username, "password": r.Password}), b}, nil
}
