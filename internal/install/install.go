// Package install keeps what the chart can't render the same way twice: the broker's key, its
// certificate, and the copies of its CA. Every replica does so, and the API server decides who was first.
package install

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/cluster"
)

// The parts that a broker can keep.
const (
	Key                  = "key"
	TLS                  = "tls"
	ClusterAuth          = "cluster-auth"
	Webhook              = "webhook"
	ClusterServiceBroker = "cluster-service-broker"
)

// Parts lists them.
var Parts = []string{Key, TLS, ClusterAuth, Webhook, ClusterServiceBroker}

const (
	requestTimeout = 5 * time.Second
	firstStart     = time.Minute // the most that it takes to make both Secrets
)

// Config says which parts to keep, and where.
type Config struct {
	Name  string // the broker's Service's. The Secret of a part is NAME-PART.
	Parts []string
	// The key and the certificate are copied to these files, and the CA beside the certificate.
	KeyFile, CertFile, CertKeyFile string
	TLSSecret                      string    // that has the CA, if it is not NAME-tls
	Hosts                          []string  // for the certificate, beside the Service's names
	PasswordIssued                 time.Time // of the ClusterServiceBroker's password
}

// An Install keeps the parts of a Config.
type Install struct {
	Config
	cluster *cluster.Cluster
	// These clients also write on a replica that doesn't lead.
	secrets corev1client.SecretInterface
	objects dynamic.Interface

	gaveLogin bool // so a password from another key is a newer replica's
}

// New sends no request.
func New(c *cluster.Cluster, config Config) (*Install, error) {
	core, err := corev1client.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	config.TLSSecret = cmp.Or(config.TLSSecret, config.Name+"-"+TLS)
	objects, err := dynamic.NewForConfig(c.Config)
	return &Install{Config: config, cluster: c, secrets: core.Secrets(c.Namespace), objects: objects}, err
}

// Keeps reports whether a part is among those of in, which may be nil.
func (in *Install) Keeps(part string) bool { return in != nil && slices.Contains(in.Parts, part) }

// A watched object is one whose change has a part looked at again.
type watched struct {
	kind *cluster.Kind
	key  client.ObjectKey
}

// Run mends each part whenever it changes, until ctx ends. key is the one in use.
func (in *Install) Run(ctx context.Context, key auth.Key) error {
	secret := func(name string) watched {
		return watched{cluster.Secret, client.ObjectKey{Namespace: in.cluster.Namespace, Name: name}}
	}
	webhook := watched{cluster.Webhook, client.ObjectKey{Name: in.Name + "." + in.cluster.Namespace}}
	registration := watched{cluster.ClusterServiceBroker, client.ObjectKey{Name: in.Name}}
	parts := map[string]struct {
		watches []watched
		mend    func(context.Context) error
	}{
		Key:         {[]watched{secret(in.KeySecret())}, in.guardKey},
		TLS:         {[]watched{secret(in.TLSSecret)}, in.syncTLS},
		ClusterAuth: {[]watched{secret(in.Name + "-" + ClusterAuth)}, func(ctx context.Context) error { return in.keepLogin(ctx, key) }},
		Webhook: {[]watched{secret(in.TLSSecret), webhook}, func(ctx context.Context) error {
			return in.giveCA(ctx, webhook, "/webhooks/0/clientConfig/caBundle")
		}},
		ClusterServiceBroker: {[]watched{secret(in.TLSSecret), registration}, func(ctx context.Context) error {
			return in.giveCA(ctx, registration, "/spec/caBundle")
		}},
	}
	return in.cluster.Work(ctx, cluster.Worker{
		Name: "install",
		Watch: func(ctx context.Context, add func(...client.ObjectKey)) {
			for _, part := range in.Parts {
				for _, w := range parts[part].watches {
					go in.cluster.WatchOne(ctx, w.kind, w.key, func() { add(client.ObjectKey{Name: part}) })
				}
			}
		},
		Reconcile: func(ctx context.Context, part client.ObjectKey) (time.Duration, error) {
			if err := parts[part.Name].mend(ctx); !errors.Is(err, context.Canceled) {
				return 0, err
			}
			return 0, nil
		},
	})
}

// giveCA sets the one caBundle of an object.
func (in *Install) giveCA(ctx context.Context, to watched, field string) error {
	secret, err := in.secrets.Get(ctx, in.TLSSecret, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(secret.Data[caKey]) == 0 {
		in.cluster.Log.WarnContext(ctx, "the certificate's Secret has no ca.crt, so callers must trust its CA already", "secret", in.TLSSecret, "kind", to.kind.Kind)
		return nil
	}
	ca, err := certs.Parse(secret.Data[caKey])
	if err != nil {
		return fmt.Errorf("the key %s of the Secret %s %w", caKey, in.TLSSecret, err)
	}
	api, bundle := in.objects.Resource(to.kind.Resource()), base64.StdEncoding.EncodeToString(ca.PEM)
	live, err := api.Get(ctx, to.key.Name, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if text, _ := live.MarshalJSON(); bytes.Contains(text, []byte(`"caBundle":"`+bundle+`"`)) { // it came as JSON
		return nil
	}
	patch := fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %q}]`, field, bundle)
	_, err = api.Patch(ctx, to.key.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "depbroker"})
	return client.IgnoreNotFound(err)
}
