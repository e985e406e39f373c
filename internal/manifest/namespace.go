package manifest

import (
	"maps"

	"github.com/depbroker/depbroker/catalog"
)

// A Namespace gives selectors a namespace's labels. One with Errors fails no load,
// since a folder may hold it for other reasons.
// Files may hold thousands, so to save memory it has no Object with every field's line.
type Namespace struct {
	Name   string
	Origin catalog.Origin
	Labels map[string]string
	Errors catalog.Problems

	labelsLine int
}

const labelsField = "metadata.labels"

func readNamespace(d *decoder, into *Set) {
	meta, _ := decodeObject[struct{}](d)
	d.requireLabel("metadata.name", meta.Name)
	into.Namespaces = append(into.Namespaces, &Namespace{Name: d.Name, Origin: d.Origin, Labels: meta.Labels, Errors: d.Errors, labelsLine: d.line(labelsField)})
	d.Findings = Findings{} // they must not count towards the file's limit
}

// CheckAgainst gives a problem if other, which has the same name, has other labels.
func (n *Namespace) CheckAgainst(other *Namespace) (problems catalog.Problems) {
	if !maps.Equal(n.Labels, other.Labels) {
		at := n.Origin
		at.Line = n.labelsLine
		problems.Addf(at, labelsField, "differ from those of %s", other.Origin)
	}
	return problems
}
