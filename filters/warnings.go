package filters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// maxHints bounds the search for near names, each of which reads every name.
const maxHints = 100

// Warnings lists what names nothing in c, which is often a typo: an entry, or one
// value of a selector. A misspelt exclusion still matches, and excludes nothing.
func (p Policies) Warnings(c *catalog.Catalog) (warnings catalog.Problems) {
	s := speller{catalog: c, bundle: c.Offering("", catalog.BundleName), known: map[string]sets.Set[string]{}}
	for _, r := range slices.Concat(p.clusterWide, p.namespaced) {
		for _, m := range slices.Concat(r.whitelist, r.blacklist, r.grant) {
			faults := slices.Concat(s.unknownLabels(m), s.unknownValues(m))
			if faults == nil && !m.matches(s.bundle.Plans[0]) && !m.matchesAnyOf(c.Offerings()) {
				faults = []string{fmt.Sprintf("%s matches no app or plan%s", m.entry, s.adviceOnPattern(m))}
			}
			for _, fault := range faults {
				warnings = append(warnings, catalog.Problem{Origin: r.originOf(m.entry), Field: m.field, Message: fault, Code: catalog.UnmatchedEntry, Subject: m.app})
			}
		}
	}
	return warnings
}

// NamespaceWarnings lists each plain name, and each label of a selector, that no
// namespace has. It has none where no namespace is known.
func (p Policies) NamespaceWarnings() (warnings catalog.Problems) {
	if p.namespaces.Unread || len(p.namespaces.Labels) == 0 {
		return nil
	}
	var s speller
	known := sets.KeySet(p.namespaces.Labels)
	keys, values := p.labelsInUse()
	values[nameLabel] = known
	for _, r := range p.namespaced {
		for i, name := range r.namespaces {
			if !strings.ContainsAny(name, "*?") && !known.Has(name) {
				warnings.Addf(r.origin, fmt.Sprintf("spec.namespaces[%d]", i), "%q is no known namespace%s", name, s.advice(name, known))
			}
		}
		for i, q := range r.selector {
			key := q.Key()
			if !keys.Has(key) {
				warnings.Addf(r.origin, r.selectorFields[i], "no namespace has the label %q%s", key, s.advice(key, keys))
				continue
			}
			for _, value := range q.ValuesUnsorted() {
				if !values[key].Has(value) {
					warnings.Addf(r.origin, r.selectorFields[i], "no namespace has the value %q for %s%s", value, key, s.advice(value, values[key]))
				}
			}
		}
	}
	return warnings
}

// labelsInUse gives every namespace's keys, and the values of those that selectors name.
func (p Policies) labelsInUse() (keys sets.Set[string], values map[string]sets.Set[string]) {
	keys, values = sets.New(nameLabel), map[string]sets.Set[string]{}
	for key := range p.labelKeys {
		values[key] = sets.Set[string]{}
	}
	for _, set := range p.namespaces.Labels {
		for key, value := range set {
			if keys.Insert(key); p.labelKeys.Has(key) {
				values[key].Insert(value)
			}
		}
	}
	return keys, values
}

// A speller checks the words of entries against a catalog.
type speller struct {
	catalog *catalog.Catalog
	bundle  *catalog.Offering
	known   map[string]sets.Set[string]
	hints   int
}

// collect returns all that the offerings have for a topic, which it reads only once.
func (s *speller) collect(topic string, add func(sets.Set[string], *catalog.Offering)) sets.Set[string] {
	if s.known[topic] == nil {
		all := sets.Set[string]{}
		add(all, s.bundle)
		for _, o := range s.catalog.Offerings() {
			add(all, o)
		}
		s.known[topic] = all
	}
	return s.known[topic]
}

const checkSpelling = "; check its spelling, or remove it"

func (s *speller) advice(word string, known sets.Set[string]) string {
	if s.hints++; s.hints > maxHints {
		return checkSpelling
	}
	return cmp.Or(names.Hint(word, sets.List(known)), checkSpelling)
}

func (s *speller) appNames() sets.Set[string] {
	return s.collect("apps", func(all sets.Set[string], o *catalog.Offering) { all.Insert(o.Name) })
}

func (s *speller) adviceOnPattern(m *matcher) string {
	if names.IsLabel(m.app) && !s.appNames().Has(m.app) {
		return s.advice(m.app, s.appNames())
	}
	return checkSpelling
}

func (s *speller) unknownLabels(m *matcher) (faults []string) {
	if m.labels == nil {
		return nil
	}
	keys := s.collect("labels", func(all sets.Set[string], o *catalog.Offering) {
		for key := range o.App().Labels {
			all.Insert(key)
		}
	})
	requirements, _ := m.labels.Requirements()
	for _, r := range requirements {
		key := r.Key()
		if !keys.Has(key) {
			faults = append(faults, fmt.Sprintf("labels: no app has the label %q%s", key, s.advice(key, keys)))
			continue
		}
		if r.Operator() == selection.GreaterThan || r.Operator() == selection.LessThan {
			continue // its value is a bound
		}
		values := s.collect("label "+key, func(all sets.Set[string], o *catalog.Offering) {
			if value, has := o.App().Labels[key]; has {
				all.Insert(value)
			}
		})
		for _, value := range r.ValuesUnsorted() {
			if !values.Has(value) {
				faults = append(faults, fmt.Sprintf("labels: no app has the value %q for %s%s", value, key, s.advice(value, values)))
			}
		}
	}
	return faults
}

func (s *speller) unknownValues(m *matcher) (faults []string) {
	for _, r := range m.restriction {
		if r.key == "spec.free" { // it can only be true or false
			continue
		}
		values := s.collect(r.field+" "+r.key, func(all sets.Set[string], o *catalog.Offering) { all.Insert(r.valuesIn(o)...) })
		for _, value := range r.values {
			if values.Has(value) {
				continue
			}
			advice := "; this property is an id, and names go in spec.externalName"
			if r.key == "spec.externalName" {
				advice = s.advice(value, values)
			}
			faults = append(faults, fmt.Sprintf("%s: nothing in the catalog has the %s %q%s", r.field, r.key, value, advice))
		}
	}
	return faults
}

// valuesIn also reads the endpoints, because one that has only h2c ports is in a bundle
// but is not listed as a plan.
func (r restriction) valuesIn(o *catalog.Offering) []string {
	values := []string{r.property(catalog.Plan{Offering: o})}
	for _, p := range o.Plans {
		values = append(values, r.property(p))
	}
	for _, e := range o.App().Endpoints() {
		p, _ := o.Plan(e.Plan)
		values = append(values, r.property(p))
	}
	return values
}

// matchesAnyOf reads only the offerings that start as m's pattern does, so that
// many policies over many apps stay cheap to check.
func (m *matcher) matchesAnyOf(sorted []*catalog.Offering) bool {
	prefix := m.app[:strings.IndexAny(m.app+"*", "*?")]
	start, _ := slices.BinarySearchFunc(sorted, prefix, func(o *catalog.Offering, s string) int { return cmp.Compare(o.Name, s) })
	for _, o := range sorted[start:] {
		if !strings.HasPrefix(o.Name, prefix) {
			break
		}
		if m.matches(catalog.Plan{Offering: o}) || slices.ContainsFunc(o.Plans, m.matches) {
			return true
		}
	}
	return false
}
