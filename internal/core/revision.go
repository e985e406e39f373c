package core

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/peers"
)

// revisionOf gives a digest of the apps, policies and Peers, and of the labels that
// selectors read. Replicas that read the same have the same one, so it leaves out where
// things are declared, and in which order. Of a policy it
// clears those fields, rather than list the others, so that a new field counts too.
func revisionOf(c *catalog.Catalog, appDigests []byte, policies filters.Policies, others peers.Set) string {
	digest := sha256.New()
	encoder := json.NewEncoder(digest)
	add := func(value any) { _ = encoder.Encode(value) } // our own types always encode
	add(c.Seed())
	add(c.Environment())
	digest.Write(appDigests)
	add(asSet(policies.All(), func(p filters.Policy) any {
		entry := func(e filters.Entry) any {
			e.Line = 0
			return e
		}
		lists := [][]string{
			asSet(p.Namespaces, func(name string) any { return name }), asSet(p.Whitelist, entry), asSet(p.Blacklist, entry), asSet(p.Grant, entry),
		}
		if s := p.NamespaceSelector; s != nil {
			lists = append(lists, asSet(s.MatchExpressions, func(e metav1.LabelSelectorRequirement) any {
				e.Values = slices.Compact(slices.Sorted(slices.Values(e.Values)))
				return e
			}))
			p.NamespaceSelector = &metav1.LabelSelector{MatchLabels: s.MatchLabels}
		}
		// An empty whitelist hides all, and an absent one nothing, so that much stays.
		p.Name, p.Origin, p.Namespaces, p.Whitelist, p.Blacklist, p.Grant = "", catalog.Origin{}, nil, p.Whitelist[:0], nil, nil
		return []any{p, lists}
	}))
	for _, p := range others {
		add([]any{p.Name, p.Spec})
	}
	namespaces := policies.Namespaces()
	add(namespaces.Unread)
	for _, name := range slices.Sorted(maps.Keys(namespaces.Labels)) {
		add(metav1.ObjectMeta{Name: name, Labels: namespaces.Labels[name]})
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// asSet gives the JSON of what counts in each item, sorted and with no repeats.
func asSet[T any](items []T, counts func(T) any) (set []string) {
	for _, item := range items {
		text, _ := json.Marshal(counts(item)) // our own types always encode
		set = append(set, string(text))
	}
	slices.Sort(set)
	return slices.Compact(set)
}
