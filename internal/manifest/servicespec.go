package manifest

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// A ServiceSpec is the part of a Service's spec that the broker reads, from a file or from the cluster.
type ServiceSpec struct {
	ClusterIP    string            `json:"clusterIP"`
	ExternalName string            `json:"externalName"`
	Ports        []servicePort     `json:"ports"`
	Selector     map[string]string `json:"selector"`
}

type servicePort struct {
	Name        string       `json:"name"`
	Port        v1.Port      `json:"port"`
	AppProtocol string       `json:"appProtocol"`
	TargetPort  numberOrName `json:"targetPort"`
	Protocol    string       `json:"protocol"`
}

type numberOrName string

func (n *numberOrName) UnmarshalJSON(text []byte) error {
	*n = numberOrName(strings.Trim(string(text), `"`)) // a port's name has nothing to escape
	return nil
}

// Headless reports whether the Service's name leads straight to its pods, with
// nothing between to turn port into targetPort.
func (s ServiceSpec) Headless() bool { return s.ClusterIP == "None" }

// An OfferedPort is one TCP port of a Service.
type OfferedPort struct {
	Name   string
	Port   int    // as the Service lists it
	Target string // the pods' port, by number or by name
	// Called is the port that goes with the Service's name: Port or, if the Service
	// is headless, Target. Only the pods know a name's number, so Port is then a guess.
	Called  int
	Guessed bool
	// Label is the port's appProtocol or else its name, in lower case.
	Label    string
	Protocol string // as in an App
	TLS      bool
}

// Offers says what a Service offers to its callers. The catalog, isolation and
// the condition ServiceMissing all go by it.
func (s ServiceSpec) Offers() (all []OfferedPort) {
	for _, p := range s.Ports {
		if p.Protocol == "UDP" || p.Protocol == "SCTP" { // TCP may be left out, or be a parameter with no value
			continue
		}
		o := OfferedPort{Name: p.Name, Label: strings.ToLower(cmp.Or(p.AppProtocol, p.Name)), Port: int(p.Port), Called: int(p.Port), Target: cmp.Or(string(p.TargetPort), strconv.Itoa(int(p.Port)))}
		if s.Headless() {
			target, err := strconv.Atoi(o.Target)
			o.Called, o.Guessed = cmp.Or(target, o.Port), err != nil
		}
		o.Protocol, o.TLS = protocolOf(o.Label, p.AppProtocol != "")
		all = append(all, o)
	}
	return all
}

// namedProtocols are the words that give a port's protocol at the start of its name. They are
// Istio's, and those of common databases and queues. Any other name stands for HTTP.
var namedProtocols = strings.Fields("http https grpc grpcs wss tcp tls mongo mysql redis rediss amqp amqps kafka memcached mongodb mqtt mqtts nats postgres postgresql")

func protocolOf(label string, isAppProtocol bool) (protocol string, tls bool) {
	word := path.Base(label) // such as kubernetes.io/h2c
	if !isAppProtocol {
		if word, _, _ = strings.Cut(label, "-"); !slices.Contains(namedProtocols, word) {
			word = catalog.HTTP
		}
	}
	switch word {
	case "http", "http2", "h2c", "ws", "grpc-web":
		return "", false
	case "https", "wss":
		return "", true
	case "grpcs":
		return catalog.GRPC, true
	}
	if !catalog.IsScheme(word) {
		word = "tcp"
	}
	return word, slices.Contains([]string{"tls", "rediss", "amqps", "mqtts"}, word)
}

// MayAnswerOn is false only if a call to port is sure to fail. A headless or
// ExternalName Service need not list its ports.
func (s ServiceSpec) MayAnswerOn(port int) bool {
	return len(s.Ports) == 0 || slices.ContainsFunc(s.Offers(), func(o OfferedPort) bool { return o.Called == port || o.Guessed })
}
