// Package launch starts a command with a consumer's dependencies in files and
// variables, as a pod would have them. All of those come from one bundle.
package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/cdappconfig"
)

const caKey = "ca.crt"

// A Bundle is a consumer's dependencies.
type Bundle struct {
	cdappconfig.File
	// Needs has the consumer and, if they are known, the apps that it asks for.
	Needs bindings.Needs
	// CA has the cluster's certificates, or is "".
	CA string
}

// FromCatalog works out a bundle with no broker. A required app may be missing if
// it is overridden.
func FromCatalog(view filters.View, needs bindings.Needs, overrides Overrides) (*Bundle, error) {
	if err := view.Err(); err != nil {
		return nil, err
	}
	bundle, err := bindings.NewBundle(view, needs)
	if err != nil {
		return nil, fmt.Errorf("no manifest declares an app %q in the namespace %s; check --consumer and --namespace, or pass --dependencies", needs.Consumer.Name, needs.Consumer.Namespace)
	}
	var missing []error
	needs.Required, needs.Optional = nil, nil
	for _, d := range bundle.Dependencies {
		needs.Optional = append(needs.Optional, d.Name)
		if d.App == nil && !d.Optional && !overrides.Has(d.Name) {
			missing = append(missing, fmt.Errorf("%s requires %s, but %s; if it runs elsewhere, pass --override %[2]s/PLAN=URL", needs.Consumer.Name, d.Name, view.Access(needs.Consumer, d.Name).Reason()))
		}
	}
	if missing != nil {
		return nil, errors.Join(missing...)
	}
	binding, err := bundle.Rebind(bindings.Parameters{}, bindings.CA{}, bindings.Binding{}) // unlike Bind, it does without a missing app
	if err != nil {
		return nil, err
	}
	return FromCredentials(binding.Credentials, needs)
}

// FromCredentials reads a bundle's binding.
func FromCredentials(credentials json.RawMessage, needs bindings.Needs) (*Bundle, error) {
	files, err := bindings.Files(credentials)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Needs: needs, CA: files[caKey]}
	if err := json.Unmarshal([]byte(files[cdappconfig.Key]), &b.File); err != nil {
		return nil, fmt.Errorf("reading the bundle: %w", err)
	}
	if b.Public.Apps == nil || b.Private.Apps == nil {
		return nil, fmt.Errorf("the broker's %s has no V2 endpoints", catalog.BundleName)
	}
	return b, nil
}

// A side is the public or the private endpoints.
type side struct {
	suffix string // of their plans' names
	v1     *[]cdappconfig.V1
	v2     map[string]map[string]bindings.V2
}

const privateSuffix = ".private"

func (b *Bundle) sides() []side {
	return []side{{"", &b.PublicV1, b.Public.Apps}, {privateSuffix, &b.PrivateV1, b.Private.Apps}}
}

// plans gives the V2 endpoints by app and plan.
func (b *Bundle) plans() map[string]map[string]bindings.V2 {
	apps := map[string]map[string]bindings.V2{}
	for _, s := range b.sides() {
		for app, deployments := range s.v2 {
			if apps[app] == nil {
				apps[app] = map[string]bindings.V2{}
			}
			for name, e := range deployments {
				apps[app][name+s.suffix] = e
			}
		}
	}
	return apps
}

// setCAPath gives all CA paths one value, and lists the dependencies that have one.
func (b *Bundle) setCAPath(path string) (apps []string) {
	if b.TLSCAPath != "" {
		b.TLSCAPath = path
	}
	for _, s := range b.sides() {
		for i := range *s.v1 {
			if e := &(*s.v1)[i]; e.TLSCAPath != "" {
				e.TLSCAPath = path
			}
		}
		for app, deployments := range s.v2 {
			for name, e := range deployments {
				if e.CACertificate != "" {
					e.CACertificate, apps = path, append(apps, app)
					deployments[name] = e
				}
			}
		}
	}
	slices.Sort(apps)
	return slices.Compact(apps)
}
