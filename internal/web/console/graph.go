package console

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// A platform with more than this opens on its namespaces.
const wholeNodes, wholeEdges = 60, 120

// No picture has more than this.
const maxNodes, maxEdges = 150, 250

// depths are the reader's choices. The default is all, if that needs no folding.
var depths = map[string]int{"": 1, "1": 1, "2": 2, "3": 3, "all": math.MaxInt}

type graphPage struct {
	App, Namespace string
	Namespaces     []string
	Focus          *query.Node // that App names, if it is one
	Chain          *chain      // of App
	Nodes, Edges   int         // in the part asked for
	Trimmed        bool
	Depth          string // how many steps of callers are drawn, as the reader chose
	Deeper         int    // the callers beyond that
	Absent         string // why the namespace has no part in it
	Picture        *picture
	Around         *neighbourhood
	Overview       table[*namespaceSummary] // in place of a picture of everything
	Matches        table[query.Node]        // if App is no node's name
}

// A part is some of the graph, around its centre.
type part struct {
	query.Graph
	centre   map[string]bool
	distance map[string]int  // from the centre, of the nodes that are not next to it
	folded   map[string]fold // by the id of the node that stands for it
}

func loadGraph(r request) (any, error) {
	g, err := r.Graph(r.Context())
	if err != nil {
		return nil, err
	}
	page := &graphPage{App: r.param("app"), Namespace: r.lower("namespace"), Depth: r.param("depth"), Namespaces: r.namespaces()}
	if _, known := depths[page.Depth]; !known {
		return nil, respond.Fail(http.StatusBadRequest, "The depth must be 1, 2, 3 or all, not %.40q.", page.Depth)
	}
	shown := part{Graph: g}
	switch {
	case page.App != "":
		shown, err = page.focus(r, g)
	case page.Namespace != "":
		shown = aroundNamespace(g, page.Namespace)
	case len(g.Nodes) > wholeNodes || len(g.Edges) > wholeEdges:
		page.Overview, err = paged(r, summarize(g))
	}
	if err != nil {
		return nil, err
	}
	page.Nodes, page.Edges = len(shown.Nodes), len(shown.Edges)
	if page.Namespace != "" && !slices.ContainsFunc(g.Nodes, func(n query.Node) bool { return n.Place() == page.Namespace }) {
		page.Absent = fmt.Sprintf("No app or consumer is in a namespace %.100q%s.", page.Namespace, strings.TrimSuffix(names.Hint(page.Namespace, page.Namespaces), "?"))
	}
	if page.Overview.Rows == nil && page.Nodes > 0 && page.Absent == "" {
		shown.fold(r)
		page.Around = shown.neighbourhood()
		nodes, edges := len(shown.Nodes), len(shown.Edges)
		shown.trim()
		page.Trimmed = len(shown.Nodes) < nodes || len(shown.Edges) < edges
		page.Picture = draw(shown, degreesOf(g))
	}
	return page, nil
}

// focus finds the app, what it uses, and all that depends on it. With a namespace
// other than the app's, it keeps only the paths from there.
func (page *graphPage) focus(r request, g query.Graph) (p part, err error) {
	if name := strings.ToLower(page.App); r.Knows(name) && !slices.ContainsFunc(g.Nodes, func(n query.Node) bool { return n.Name == name }) {
		g.Nodes = append(g.Nodes, query.Node{ID: name, Name: name, Kind: query.MissingApp})
	}
	centre := named(g.Nodes, page.App, page.Namespace)
	if len(centre) == 0 {
		page.Matches, err = paged(r, find(page.App, g.Nodes, func(n query.Node) subject { return subject{name: n.Name, text: []string{n.ID, n.Place()}} }))
		return p, err
	}
	start := centre[0].Name
	if page.App = start; len(centre) == 1 {
		page.Focus, start = &centre[0], centre[0].ID
	}
	hits, err := r.hits(start)
	page.Chain = new(chainOf(hits))
	elsewhere := page.Namespace != "" && page.Namespace != centre[0].Place()
	if elsewhere {
		if hits = slices.DeleteFunc(slices.Clone(hits), outside(hits, page.Namespace)); len(hits) == 0 {
			page.Absent = "Nothing in " + page.Namespace + " depends on it."
		}
	}
	p = aroundApp(g, centre, hits, !elsewhere)
	depth := depths[page.Depth]
	if page.Depth == "" && (elsewhere || len(p.Nodes) <= unfolded) {
		depth = math.MaxInt
	}
	page.Deeper = p.limit(depth)
	return p, err
}

// named prefers the namespace's own node, then the one with that id. A name that
// is no id finds all the private copies and consumers that go by it.
func named(nodes []query.Node, name, namespace string) []query.Node {
	for _, match := range []func(query.Node) bool{
		func(n query.Node) bool {
			return namespace != "" && n.Place() == namespace && strings.EqualFold(n.Name, name)
		},
		func(n query.Node) bool { return n.ID == name },
		func(n query.Node) bool { return strings.EqualFold(n.ID, name) },
		func(n query.Node) bool { return strings.EqualFold(n.Name, name) },
	} {
		if found := slices.DeleteFunc(slices.Clone(nodes), func(n query.Node) bool { return !match(n) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// outside returns a test for the hits that lie on no path from a namespace to the app.
func outside(hits []query.Hit, namespace string) func(query.Hit) bool {
	onPath := map[string]bool{}
	for _, h := range hits {
		for _, id := range h.Path {
			onPath[id] = onPath[id] || h.Place() == namespace
		}
	}
	return func(h query.Hit) bool { return !onPath[h.ID] }
}

func aroundApp(g query.Graph, centre []query.Node, hits []query.Hit, withNeeds bool) part {
	p := part{centre: map[string]bool{}, distance: map[string]int{}}
	p.Nodes = slices.Clone(centre)
	chained, needed, joined := map[string]bool{}, map[string]bool{}, map[[2]string]bool{}
	for _, n := range centre {
		p.centre[n.ID], chained[n.ID] = true, true
	}
	for _, h := range hits {
		if !chained[h.ID] {
			p.Nodes, chained[h.ID] = append(p.Nodes, h.Node), true
		}
	}
	for _, e := range g.Edges {
		if chained[e.From] && chained[e.To] || withNeeds && p.centre[e.From] {
			p.Edges, needed[e.To], joined[[2]string{e.From, e.To}] = append(p.Edges, e), true, true
		}
	}
	for _, n := range g.Nodes {
		if needed[n.ID] && !chained[n.ID] {
			p.Nodes = append(p.Nodes, n)
		}
	}
	// The graph has no edge for what is only declared, or for an address that is
	// still held though a private copy would serve today.
	for _, h := range hits {
		if to := h.Path[1]; chained[to] && !joined[[2]string{h.ID, to}] {
			e := query.Edge{From: h.ID, To: to, Side: query.Private, Holds: query.Local, Optional: h.Optional && h.Distance == 1}
			if h.Declared {
				e.Side, e.Holds = "", query.None
			}
			p.Edges = append(p.Edges, e)
		}
	}
	return p
}

// aroundNamespace keeps its nodes, their edges, and what is at the other ends.
func aroundNamespace(g query.Graph, namespace string) part {
	p, near := part{centre: map[string]bool{}, distance: map[string]int{}}, map[string]bool{}
	for _, n := range g.Nodes {
		if n.Place() == namespace {
			p.centre[n.ID] = true
		}
	}
	for _, e := range g.Edges {
		if p.centre[e.From] || p.centre[e.To] {
			p.Edges, near[e.From], near[e.To] = append(p.Edges, e), true, true
		}
	}
	for _, n := range g.Nodes {
		if p.centre[n.ID] || near[n.ID] {
			p.Nodes = append(p.Nodes, n)
		}
	}
	return p
}
