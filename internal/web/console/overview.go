package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/internal/query"
)

// A namespaceSummary stands for a namespace's part of a graph too large to draw.
type namespaceSummary struct {
	Name               string
	Nodes              int
	Uses, UsedBy       int // edges that leave it, and that enter it
	NotServed, Differs int // of its nodes' edges
}

func summarize(g query.Graph) []*namespaceSummary {
	byName, byNode := map[string]*namespaceSummary{}, map[string]*namespaceSummary{}
	for _, n := range g.Nodes {
		if byName[n.Place()] == nil {
			byName[n.Place()] = &namespaceSummary{Name: n.Place()}
		}
		byNode[n.ID] = byName[n.Place()]
		byNode[n.ID].Nodes++
	}
	for _, e := range g.Edges {
		from, to := byNode[e.From], byNode[e.To]
		if from != to {
			from.Uses++
			to.UsedBy++
		}
		switch toneOf(e) {
		case notServed:
			from.NotServed++
		case differs:
			from.Differs++
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *namespaceSummary) int { return cmp.Compare(a.Name, b.Name) })
}

// A degree counts a node's neighbours in the whole graph, whatever part is drawn.
type degree struct{ needs, neededBy int }

func degreesOf(g query.Graph) map[string]degree {
	degrees := map[string]degree{}
	for i, e := range g.Edges {
		if i > 0 && g.Edges[i-1].From == e.From && g.Edges[i-1].To == e.To {
			continue
		}
		from := degrees[e.From]
		from.needs++
		degrees[e.From] = from
		to := degrees[e.To]
		to.neededBy++
		degrees[e.To] = to
	}
	return degrees
}
