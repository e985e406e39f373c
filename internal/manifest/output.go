package manifest

import (
	"strings"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// An Output is the Secret or the ConfigMap that a Dependency writes, in the words of a message.
type Output struct {
	Kind, Name string
	Field      string // of the Dependency, which names it
}

// OutputOf takes the SecretName of a Dependency that has been read.
func OutputOf(secret string) Output {
	if name, found := strings.CutPrefix(secret, v1.ConfigMapPrefix); found {
		return Output{"ConfigMap", name, "spec.configMapName"}
	}
	return Output{"Secret", secret, "spec.secretName"}
}

func (o Output) String() string { return "the " + o.Kind + " " + o.Name }
