package bindings

import (
	"errors"
	"path"
)

// Parameters shape a binding.
type Parameters struct {
	// MountPath is where the consumer mounts the Secret. With it, the Secret
	// carries the CA too.
	MountPath string `json:"mountPath,omitempty"`
	// Route is the path of one of the app's routes.
	Route  string `json:"route,omitempty"`
	Format Format `json:"format,omitempty"`
}

// A ParameterError is the fault of one parameter of an instance or a binding.
type ParameterError struct {
	Name    string // "" if the request lacks a parameter
	Message string
}

func (e *ParameterError) Error() string { return e.Message }

// Format is the set of keys that credentials have.
type Format string

// The formats. The default is FormatV2.
const (
	FormatV2             Format = "v2"
	FormatServiceBinding Format = "servicebinding"
)

const caKey = "ca.crt"

var errNoCA = errors.New("this binding must carry the CA, and the broker has none; ask the platform team to set the chart's value clusterCA.configMap, or without the chart to start it with --ca-file")

// mounted returns the CA with its path inside the Secret that the consumer mounts.
func (ca CA) mounted(p Parameters) CA {
	if p.MountPath != "" {
		ca.Path = path.Join(p.MountPath, caKey)
	}
	return ca
}
