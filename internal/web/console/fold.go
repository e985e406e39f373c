package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/internal/query"
)

// unfolded is the most nodes around the centre that are all drawn by themselves.
const unfolded = 16

// A fold stands for a namespace's callers, or for its apps that the centre uses.
type fold struct {
	size int
	url  string // that opens it
}

// needed has the nodes that the centre uses.
func (p *part) needed() map[string]bool {
	ids := map[string]bool{}
	for _, e := range p.Edges {
		if p.centre[e.From] && !p.centre[e.To] {
			ids[e.To] = true
		}
	}
	return ids
}

// A neighbourhood is the centre and what is next to it, as text, which fits any screen and is never trimmed away.
type neighbourhood struct{ Own, Callers, Needs clipped[nodeLink] }

type nodeLink struct {
	Name, URL string
	Size      int // of a fold
}

func (p *part) neighbourhood() *neighbourhood {
	needed, calls := p.needed(), map[string]bool{}
	for _, e := range p.Edges {
		calls[e.From] = calls[e.From] || p.centre[e.To] && !p.centre[e.From]
	}
	links := func(ids map[string]bool) clipped[nodeLink] {
		var all []nodeLink
		for _, n := range p.Nodes {
			if f := p.folded[n.ID]; ids[n.ID] {
				all = append(all, nodeLink{n.Name, cmp.Or(f.url, graphURL(n.ID)), f.size})
			}
		}
		return clip(all)
	}
	switch len(p.centre) {
	case 0:
		return nil
	case 1:
		return &neighbourhood{Callers: links(calls), Needs: links(needed)}
	}
	return &neighbourhood{links(p.centre), links(calls), links(needed)}
}

// keep drops the nodes that fail a test, with their edges.
func (p *part) keep(test func(id string) bool) {
	p.Nodes = slices.DeleteFunc(p.Nodes, func(n query.Node) bool { return !test(n.ID) })
	p.Edges = slices.DeleteFunc(p.Edges, func(e query.Edge) bool { return !test(e.From) || !test(e.To) })
}

// limit keeps the callers within so many steps of the centre, and counts the others.
func (p *part) limit(depth int) (dropped int) {
	callers, within := map[string][]string{}, maps.Clone(p.centre)
	for _, e := range p.Edges {
		callers[e.To] = append(callers[e.To], e.From)
	}
	for step, ring := 0, slices.Collect(maps.Keys(p.centre)); step < depth && ring != nil; step++ {
		var next []string
		for _, id := range ring {
			for _, from := range callers[id] {
				if !within[from] {
					next, within[from], p.distance[from] = append(next, from), true, step
				}
			}
		}
		ring = next
	}
	needed, before := p.needed(), len(p.Nodes)
	p.keep(func(id string) bool { return within[id] || needed[id] })
	return before - len(p.Nodes)
}

// fold makes one node of a namespace's many, in a crowded picture, unless the reader has opened it.
// It also leaves out the edges that lead no nearer to the centre.
func (p *part) fold(r request) {
	if len(p.centre) == 0 || len(p.Nodes)-len(p.centre) <= unfolded {
		return
	}
	needed, groups := p.needed(), map[string][]query.Node{}
	for _, n := range p.Nodes {
		if !p.centre[n.ID] && n.Place() != "" && !slices.Contains(r.query["open"], n.Place()) && (!needed[n.ID] || len(p.centre) > 1 && len(needed) > unfolded) {
			id := fmt.Sprint(n.Place(), " ", needed[n.ID], " ", p.distance[n.ID]) // which no node has
			groups[id] = append(groups[id], n)
		}
	}
	standIn := map[string]string{}
	p.folded = map[string]fold{}
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		if members := groups[id]; len(members) > 1 {
			for _, n := range members {
				standIn[n.ID] = id
			}
			opened, first := maps.Clone(r.query), members[0]
			opened["open"] = append(slices.Clone(opened["open"]), first.Place())
			p.Nodes = append(p.Nodes, query.Node{ID: id, Name: first.Place(), Namespace: first.Namespace, Peer: first.Peer, Kind: foldedKind})
			p.folded[id], p.distance[id] = fold{len(members), "?" + opened.Encode()}, p.distance[first.ID]
		}
	}
	var edges []query.Edge
	seen := map[[3]string]int{}
	for _, e := range p.Edges {
		if !p.centre[e.From] && !p.centre[e.To] && p.distance[e.From] <= p.distance[e.To] {
			continue
		}
		e.From, e.To = cmp.Or(standIn[e.From], e.From), cmp.Or(standIn[e.To], e.To)
		if i, found := seen[[3]string{e.From, e.To, toneOf(e).Class}]; found {
			edges[i].Optional = edges[i].Optional && e.Optional
		} else {
			seen[[3]string{e.From, e.To, toneOf(e).Class}], edges = len(edges), append(edges, e)
		}
	}
	p.Edges = edges
	p.keep(func(id string) bool { return standIn[id] == "" })
	slices.SortStableFunc(p.Nodes, func(a, b query.Node) int { return p.folded[b.ID].size - p.folded[a.ID].size }) // for trim
}

const foldedKind query.NodeKind = "folded"

// trim bounds a part. It keeps the centre, what that uses, and then the nearest callers.
func (p *part) trim() {
	needed := p.needed()
	far := func(id string) int {
		switch {
		case p.centre[id]:
			return -2
		case needed[id]:
			return -1
		}
		return p.distance[id]
	}
	if len(p.Nodes) > maxNodes {
		slices.SortStableFunc(p.Nodes, func(a, b query.Node) int { return cmp.Compare(far(a.ID), far(b.ID)) })
		kept := map[string]bool{}
		for _, n := range p.Nodes[:maxNodes] {
			kept[n.ID] = true
		}
		p.keep(func(id string) bool { return kept[id] })
	}
	if len(p.Edges) <= maxEdges {
		return
	}
	// Each node's first edge towards the centre goes first, so that none is cut off.
	var first, rest []query.Edge
	led := map[string]bool{}
	for _, e := range p.Edges {
		outer := e.From
		if far(e.To) > far(e.From) && p.centre[e.From] {
			outer = e.To
		}
		if !led[outer] && (outer == e.To || far(e.To) < far(e.From)) {
			first, led[outer] = append(first, e), true
		} else {
			rest = append(rest, e)
		}
	}
	p.Edges = append(first, rest...)[:maxEdges]
}
