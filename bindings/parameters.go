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
	// Keys take the place of a Format.
	Keys Keys `json:"keys,omitempty"`
}

// Check finds the mistakes that a schema can't.
func (p Parameters) Check(bundle bool) error {
	if len(p.Keys) > 0 && p.Format != "" {
		return &ParameterError{"format", "keys take the place of a format; remove one of the two"}
	}
	return p.Keys.Check(bundle)
}

// OptionalKeys lists the keys that credentials have only while they need a CA.
func (p Parameters) OptionalKeys(bundle bool) []string {
	switch {
	case bundle || len(p.Keys) > 0:
		return []string{caKey}
	case p.Format == FormatServiceBinding:
		return []string{"certificates"}
	}
	return []string{"ca_certificate", caKey}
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

const (
	caKey     = "ca.crt"
	bundleKey = "cdappconfig.json"
)

var errNoCA = errors.New("this binding must carry the CA, and the broker has none; ask the platform team to set the chart's value clusterCA.configMap, or without the chart to start it with --ca-file")

// mounted returns the CA with its path inside the Secret that the consumer mounts.
func (ca CA) mounted(p Parameters) CA {
	if p.MountPath != "" {
		ca.Path = path.Join(p.MountPath, caKey)
	}
	return ca
}
