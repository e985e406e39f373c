package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A Hit is an app or a consumer that suffers if another app goes.
type Hit struct {
	Node
	Distance int      `json:"distance"`
	Path     []string `json:"path"`     // as ids, from this node to that app: the shortest required one, or else the shortest
	Optional bool     `json:"optional"` // every path has an optional dependency
	// Declared says that every path has a dependency that is only in a manifest.
	Declared bool `json:"declared"`
}

// Impact lists all that depends on an app, directly or not: the nearest first, and
// those that are only declared last. For a name that only private copies have, it
// is about them all.
func (p Platform) Impact(ctx context.Context, app string, paging Paging) (Page[Hit], error) {
	p, concerns, err := p.about(ctx, true, app[strings.LastIndex(app, "/")+1:]) // it may be a private app's id
	if err != nil {
		return Page[Hit]{}, err
	}
	left := p.declared(concerns)
	var lingering []Edge
	g, err := p.graph(ctx, func(d Dependency, from Node) {
		if left.strike(d); d.Side == Private && (d.Holds == Local || d.Holds == Mixed) {
			lingering = append(lingering, Edge{From: from.ID, To: d.App, Optional: d.Optional})
		}
	})
	if err != nil {
		return Page[Hit]{}, err
	}
	nodes, starts := map[string]Node{}, []string{app}
	for _, n := range g.Nodes {
		if nodes[n.ID] = n; n.Name == app && n.Kind == PrivateApp && p.Catalog.Offering("", app) == nil {
			starts = append(starts, n.ID)
		}
	}
	edges := slices.Concat(g.unpack().Edges, lingering)
	hits := reach(starts, edges)
	isLive := map[string]bool{}
	for _, h := range hits {
		isLive[h.ID] = true
	}

	for _, u := range left.sorted() {
		from := p.consumerNode(Who{Namespace: u.Namespace, Consumer: u.Consumer})
		nodes[from.ID] = from
		edges = append(edges, Edge{From: from.ID, To: appNode(p.View(u.Namespace, u.Namespace), u.App).ID, Optional: u.Optional})
	}
	for _, h := range reach(starts, edges) {
		if h.Declared = !isLive[h.ID]; h.Declared {
			hits = append(hits, h)
		}
	}
	for i := range hits {
		hits[i].Node = nodes[hits[i].ID]
	}
	return pageOf(hits, paging, func(h Hit) string { return fmt.Sprintf("%t %9d %s", h.Declared, h.Distance, h.ID) })
}

// reach finds all that leads to some nodes. One that needs them gets a path of required edges, however long.
func reach(starts []string, edges []Edge) []Hit {
	hits := walkBack(starts, slices.DeleteFunc(slices.Clone(edges), func(e Edge) bool { return e.Optional }))
	required := map[string]bool{}
	for _, h := range hits {
		required[h.ID] = true
	}
	for _, h := range walkBack(starts, edges) {
		if h.Optional = !required[h.ID]; h.Optional {
			hits = append(hits, h)
		}
	}
	return hits
}

// walkBack goes breadth first.
func walkBack(starts []string, edges []Edge) (hits []Hit) {
	into, found := map[string][]string{}, map[string]bool{}
	for _, e := range edges {
		into[e.To] = append(into[e.To], e.From)
	}
	for _, id := range starts {
		hits, found[id] = append(hits, Hit{Node: Node{ID: id}, Path: []string{id}}), true
	}
	for i := 0; i < len(hits); i++ {
		for _, from := range into[hits[i].ID] {
			if !found[from] {
				hits, found[from] = append(hits, Hit{Node: Node{ID: from}, Distance: hits[i].Distance + 1, Path: slices.Concat([]string{from}, hits[i].Path)}), true
			}
		}
	}
	return hits[len(starts):]
}
