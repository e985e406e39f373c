package filters

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/depbroker/depbroker/internal/names"
)

// Namespaces are what selectors select from.
type Namespaces struct {
	// Labels has every known namespace, by name. For any other, a selector's
	// whitelist and blacklist apply, and its grant does not.
	Labels map[string]map[string]string
	// Unread says that the cluster's namespaces have not been read yet.
	// The callers that a selector may cover get ErrUnread.
	Unread bool
}

// ErrUnread is among the errors of a View that waits for its namespace's labels.
var ErrUnread = errors.New("the cluster's Namespaces have not been read")

// WithNamespaces returns the same policies for other namespaces. It keeps the
// maps, which must not be changed.
func (p Policies) WithNamespaces(n Namespaces) Policies {
	p.namespaces = n
	return p
}

// Namespaces returns all that decisions depend on: the known namespaces, with
// only the labels that a selector names. With no selector, it is the zero value.
func (p Policies) Namespaces() Namespaces {
	if len(p.labelKeys) == 0 {
		return Namespaces{}
	}
	if p.namespaces.Unread {
		return Namespaces{Unread: true}
	}
	n := Namespaces{Labels: make(map[string]map[string]string, len(p.namespaces.Labels))}
	for name, all := range p.namespaces.Labels {
		n.Labels[name] = all
		for key := range all {
			if !p.labelKeys.Has(key) {
				n.Labels[name] = maps.Clone(all)
				maps.DeleteFunc(n.Labels[name], func(key, _ string) bool { return !p.labelKeys.Has(key) })
				break
			}
		}
	}
	return n
}

// Equal reports whether both have the same namespaces and labels.
func (n Namespaces) Equal(other Namespaces) bool {
	return n.Unread == other.Unread && maps.EqualFunc(n.Labels, other.Labels, maps.Equal)
}

// For returns the policies that cover a namespace, but not the cluster-wide
// ones. Each has a Grant only if that applies.
func (p Policies) For(namespace string) (policies []Policy) {
	for _, r := range p.covering(namespace) {
		policy := p.declared[r.index]
		if r.unsure {
			policy.Grant = nil
		}
		policies = append(policies, policy)
	}
	return policies
}

// covering returns each policy for a namespace, in the form in which it applies.
func (p Policies) covering(namespace string) (own []*rules) {
	if namespace == "" {
		return nil
	}
	set, known := p.namespaces.Labels[namespace]
	ns := &namespaceLabels{namespace, set}
	for _, r := range p.mayCover(namespace) {
		switch {
		case names.MatchAny(r.namespaces, namespace):
			own = append(own, r)
		case r.selector == nil:
		case p.namespaces.Unread:
			if !slices.ContainsFunc(r.selector, func(q labels.Requirement) bool { return q.Key() == nameLabel && !q.Matches(ns) }) {
				own = append(own, r.ifUnsure)
			}
		case !known:
			own = append(own, r.ifUnsure)
		case r.selects(ns):
			selected := *r
			selected.selected = ns
			own = append(own, &selected)
		}
	}
	return own
}

func (r *rules) selects(ns *namespaceLabels) bool {
	for i := range r.selector {
		if !r.selector[i].Matches(ns) {
			return false
		}
	}
	return true
}

// because returns the end of a Decision's reason, which says why a policy's selector
// covers the namespace.
func (r *rules) because() string {
	if r.unsure {
		return "; the namespace is unknown, so its labels might match the policy's selector"
	}
	if r.selected == nil {
		return ""
	}
	var facts []string
	for _, q := range r.selector {
		fact := "no label " + q.Key()
		if value, has := r.selected.Lookup(q.Key()); has {
			fact = fmt.Sprintf("the label %s=%s", q.Key(), value)
		}
		facts = append(facts, fact)
	}
	return "; the namespace has " + strings.Join(slices.Compact(facts), " and ")
}

// nameLabel is on every namespace of a cluster, though seldom in its manifest.
const nameLabel = "kubernetes.io/metadata.name"

type namespaceLabels struct {
	name string
	set  labels.Set
}

func (n *namespaceLabels) Lookup(key string) (value string, has bool) {
	if key == nameLabel {
		return n.name, true
	}
	return n.set.Lookup(key)
}

func (n *namespaceLabels) Has(key string) bool {
	_, has := n.Lookup(key)
	return has
}

func (n *namespaceLabels) Get(key string) string {
	value, _ := n.Lookup(key)
	return value
}
