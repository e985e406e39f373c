package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/query"
)

// A picture is a graph, ready for the template to write as SVG.
type picture struct {
	Width, Height int
	Nodes         []*drawnNode
	Edges         []drawnEdge
	Apart         int // where the nodes with no edge start, if there are any
}

// Shrinks says that the picture is still readable at a laptop's width.
func (p *picture) Shrinks() bool { return p.Width <= 1500 }

type drawnNode struct {
	query.Node
	X, Y                 int // of its top left corner
	Centre               bool
	Label, Detail, Title string
	URL                  string
	Size                 int // of a fold

	// Lit has the edges to highlight with the node. Each node has its own copy, since
	// a stylesheet cannot follow an edge from one element to another.
	Lit []string
}

type drawnEdge struct {
	Class, Title, Line, Head string
}

// A tone is an edge's colour.
type tone struct{ Class, Meaning string }

var (
	differs   = tone{"stale", "holds another side than it would get"}
	notServed = tone{"missing", "not served"}
	notBound  = tone{"unbound", "not bound"}
	tones     = []tone{{"local", "holds local"}, {"remote", "holds remote"}, {"private", "holds private"}, differs, notServed, notBound}
)

func toneOf(e query.Edge) tone {
	switch {
	case e.Side == query.Missing:
		return notServed
	case e.Holds == query.None:
		return notBound
	case e.Holds != e.Side:
		return differs
	}
	return tones[slices.IndexFunc(tones, func(t tone) bool { return t.Class == string(e.Holds) })]
}

func draw(g part, degrees map[string]degree) *picture {
	p := &picture{}
	slots, nodes := map[string]*slot{}, map[string]*drawnNode{}
	boxes, wires := make([]*slot, len(g.Nodes)), make([]*wire, len(g.Edges))
	for i, n := range g.Nodes {
		boxes[i] = &slot{isBox: true}
		slots[n.ID] = boxes[i]
	}
	for i, e := range g.Edges {
		wires[i] = &wire{from: slots[e.From], to: slots[e.To], style: toneOf(e).Class}
		if e.Optional {
			wires[i].style += " optional"
		}
	}
	p.place(boxes, wires)

	for _, n := range g.Nodes {
		drawn := &drawnNode{Node: n, X: slots[n.ID].x, Y: slots[n.ID].y - nodeHeight/2, Centre: g.centre[n.ID]}
		drawn.describe(degrees[n.ID])
		if f, isFold := g.folded[n.ID]; isFold {
			drawn.Size, drawn.URL, drawn.Detail, drawn.Title = f.size, f.url, count(f.size, "app"), fmt.Sprintf("%s in %s; click to open", count(f.size, "app"), n.Place())
		} else if drawn.Centre && len(g.centre) == 1 && n.Kind != query.Consumer {
			drawn.URL = appURL(n.Name)
		}
		p.Nodes, nodes[n.ID] = append(p.Nodes, drawn), drawn
	}
	for range 3 { // some that differ from the others may still read alike
		tellApart(p.Nodes)
	}
	ports := portsOf(wires)
	for i, e := range g.Edges {
		from, to := nodes[e.From], nodes[e.To]
		line, head := trace(wires[i], ports[wires[i]])
		p.Edges = append(p.Edges, drawnEdge{wires[i].style, describeEdge(e, from, to), line, head})
		from.Lit, to.Lit = append(from.Lit, line+head+to.halo()), append(to.Lit, line+head+from.halo())
	}
	// The Tab key goes column by column.
	slices.SortFunc(p.Nodes, func(a, b *drawnNode) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) })
	return p
}

// tellApart has long names that would read the same show where they differ.
func tellApart(nodes []*drawnNode) {
	alike := map[string][]*drawnNode{}
	for _, n := range nodes {
		alike[n.Label] = append(alike[n.Label], n)
	}
	for _, group := range alike {
		shared := []rune(group[0].Name)
		for _, n := range group {
			for !strings.HasPrefix(n.Name, string(shared)) {
				shared = shared[:len(shared)-1]
			}
		}
		if !slices.ContainsFunc(group, func(n *drawnNode) bool { return n.Name != group[0].Name }) {
			continue
		}
		from := strings.LastIndex(string(shared), "-") + 1 // the start of the word
		if len(shared)-from > maxLabel/3 {
			from = len(string(shared))
		}
		for _, n := range group {
			n.Label = "…" + shorten(n.Name[from:], maxLabel-1)
		}
	}
}

const maxLabel = 18

// place stacks the connected groups, the largest first, above a grid of the boxes
// that have no wire.
func (p *picture) place(boxes []*slot, wires []*wire) {
	groups, apart := connected(boxes, wires)
	for _, group := range groups {
		own := slices.DeleteFunc(slices.Clone(wires), func(w *wire) bool { return !slices.Contains(group, w.from) })
		right, bottom := layOut(group, own, p.Height+margin)
		p.Width, p.Height = max(p.Width, right), bottom
	}
	if len(apart) > 0 {
		const least, step = 6, nodeWidth + nodeGap
		p.Apart = p.Height + margin
		across := max(least, p.Width/step)
		for i, b := range apart {
			b.x, b.y = margin+i%across*step, p.Apart+margin+nodeHeight/2+i/across*b.room()
			p.Width, p.Height = max(p.Width, b.x+nodeWidth), b.y+nodeHeight/2
		}
	}
	p.Width, p.Height = p.Width+margin, p.Height+margin
}

func connected(boxes []*slot, wires []*wire) (groups [][]*slot, apart []*slot) {
	neighbours, seen := map[*slot][]*slot{}, map[*slot]bool{}
	for _, w := range wires {
		neighbours[w.from], neighbours[w.to] = append(neighbours[w.from], w.to), append(neighbours[w.to], w.from)
	}
	var walk func(*slot, []*slot) []*slot
	walk = func(b *slot, group []*slot) []*slot {
		if !seen[b] {
			seen[b], group = true, append(group, b)
			for _, n := range neighbours[b] {
				group = walk(n, group)
			}
		}
		return group
	}
	for _, b := range boxes {
		if neighbours[b] == nil {
			apart = append(apart, b)
		} else if !seen[b] {
			groups = append(groups, walk(b, nil))
		}
	}
	slices.SortStableFunc(groups, func(a, b []*slot) int { return len(b) - len(a) })
	return groups, apart
}

func (n *drawnNode) describe(d degree) {
	name := cmp.Or(n.Name, "(unnamed)")
	n.Label, n.Detail = shorten(name, maxLabel), shorten(n.Place(), 21)
	if n.Kind == query.MissingApp {
		n.Detail = "missing"
	}
	n.Title = fmt.Sprintf("%s (%s): depends on %d, used by %d", name, strings.TrimSuffix(string(n.Kind)+", in "+n.Place(), ", in "), d.needs, d.neededBy)
	n.URL = graphURL(n.ID)
}

func graphURL(id string) string { return root + "/graph?app=" + url.QueryEscape(id) }

func (n *drawnNode) halo() string {
	return fmt.Sprintf("M%d %dh%dv%dh-%[3]dz", n.X-3, n.Y-3, nodeWidth+6, nodeHeight+6)
}

func describeEdge(e query.Edge, from, to *drawnNode) string {
	if from.Size+to.Size > 0 {
		return fmt.Sprintf("%s → %s: %s", from.Name, to.Name, toneOf(e).Meaning)
	}
	if e.Side == "" {
		return fmt.Sprintf("%s → %s: declared, and not bound", e.From, e.To)
	}
	return fmt.Sprintf("%s → %s: holds %s, would get %s", e.From, e.To, e.Holds, e.Side)
}

// portsOf gives each style of wire into a box an arrowhead of its own, as an
// offset from the box's middle.
func portsOf(wires []*wire) map[*wire]int {
	origin := func(w *wire) int { return w.path[min(1, len(w.path)-1)].y }
	styles, ports := map[*slot][]string{}, map[*wire]int{}
	for _, w := range slices.SortedStableFunc(slices.Values(wires), func(a, b *wire) int { return origin(a) - origin(b) }) {
		if !slices.Contains(styles[w.to], w.style) {
			styles[w.to] = append(styles[w.to], w.style)
		}
	}
	for _, w := range wires {
		n := len(styles[w.to])
		ports[w] = (2*slices.Index(styles[w.to], w.style) - n + 1) * min(5, nodeHeight/2/n)
	}
	return ports
}

// trace draws a wire from its head, so that the dashes of wires which share a
// lane fall on each other. It curves only between columns.
func trace(w *wire, port int) (line, head string) {
	const length = 8 // of the head
	if w.from == w.to {
		x, y := w.to.x+nodeWidth-24, w.to.y-nodeHeight/2
		return fmt.Sprintf("M%d %dc0-9-24-9-24 6", x, y-6), fmt.Sprintf("M%d %dl-4-7h8z", x, y)
	}
	// near is the side of a column that faces the head, and back the way to the tail.
	near, back := nodeWidth, -1
	if w.from.column > w.to.column { // it closes a cycle: keep it clear of the edges that leave there
		near, back, port = 0, 1, nodeHeight/3
	}
	x, y := w.to.x+nodeWidth-near, w.to.y+port
	head = fmt.Sprintf("M%d %dl%d-4v8z", x, y, back*length)
	x += back * length
	line = fmt.Sprintf("M%d %d", x, y)
	for _, s := range w.path[1:] {
		toX, toY := s.x+near, s.y
		if s.isBox && back > 0 {
			toY += port
		}
		bend := (toX - x) / 4
		line += fmt.Sprintf("C%d %d %d %d %d %[4]d", x+bend, y, toX-bend, toY, toX)
		if x, y = toX, toY; !s.isBox {
			x += back * nodeWidth
			line += fmt.Sprint("H", x)
		}
	}
	return line, head
}

// shape outlines a kind of node, so that colour is never the only sign.
func shape(kind any) string {
	switch query.NodeKind(fmt.Sprint(kind)) {
	case query.RemoteApp:
		return "M11 0h114l11 19-11 19H11L0 19z"
	case query.MovingApp:
		return "M0 0h125l11 19-11 19H0l9-19z"
	case query.PrivateApp:
		return "M0 0h122l14 14v24H0zM122 0v14h14"
	case foldedKind:
		return "M0 4h132v34H0zM4 4V0h132v34h-4"
	case query.Consumer:
		return "M19 0h98a19 19 0 0 1 0 38H19a19 19 0 0 1 0-38z"
	default:
		return "M5 0h126q5 0 5 5v28q0 5-5 5H5q-5 0-5-5V5q0-5 5-5z"
	}
}
