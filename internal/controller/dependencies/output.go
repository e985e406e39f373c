package dependencies

import (
	"strings"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
)

// An output is the Secret or the ConfigMap that a Dependency writes, in the words of a message.
type output struct {
	kind, name string
	field      string // of the Dependency, which names it
}

func outputOf(secret string) output {
	if cluster.IsConfigMap(secret) {
		return output{"ConfigMap", strings.TrimPrefix(secret, v1.ConfigMapPrefix), "spec.configMapName"}
	}
	return output{"Secret", secret, "spec.secretName"}
}

func (o output) String() string { return "the " + o.kind + " " + o.name }
