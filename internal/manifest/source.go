package manifest

import (
	"fmt"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/names"
)

// A Source names a team's folder.
type Source struct {
	*Object
	Spec v1.SourceSpec
}

// sourceParams is a field that no other kind has.
const sourceParams = "spec.params"

func readSource(d *decoder, into *Set) {
	_, spec := decodeObject[v1.SourceSpec](d)
	if spec.Path == "" {
		d.failf("spec.path", "is required; give the team's folder, relative to this file")
	}
	if spec.Namespace == "" {
		d.failf("spec.namespace", "is required; give the namespace that the team's apps live in")
	}
	d.requireLabel("spec.namespace", spec.Namespace)
	for i, name := range spec.Publishes {
		d.requireLabel(fmt.Sprintf("spec.publishes[%d]", i), name)
	}
	d.requireWideScope("spec.scope", spec.Scope)
	into.Sources = append(into.Sources, &Source{Object: d.Object, Spec: spec})
}

func (o *Object) requireLabel(field, value string) {
	if !names.IsLabel(value) {
		o.failf(field, "%.100q is not a DNS label; %s", value, names.LabelRule)
	}
}

// requireWideScope checks the scope that a Source or a Peer sets for its apps.
func (d *decoder) requireWideScope(field, written string) {
	switch scope := catalog.Scope(written); {
	case d.isBlank(field):
		d.failf(field, blankScope)
	case scope != "" && scope != catalog.ScopeCluster && scope != catalog.ScopeGranted:
		d.failf(field, "must be Cluster or Granted, not %.100q", scope)
	}
}
