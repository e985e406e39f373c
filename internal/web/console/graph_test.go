package console

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/internal/query"
)

// graphOf reads edges written as "from>to".
func graphOf(edges ...string) (g query.Graph) {
	seen := map[string]bool{}
	for _, edge := range edges {
		from, to, _ := strings.Cut(edge, ">")
		g.Edges = append(g.Edges, query.Edge{From: from, To: to, Side: query.Local, Holds: query.Local})
		for _, id := range []string{from, to} {
			if !seen[id] {
				seen[id], g.Nodes = true, append(g.Nodes, query.Node{ID: id, Name: id, Kind: query.LocalApp})
			}
		}
	}
	return g
}

func TestConsumersAreDrawnLeftOfWhatTheyUse(t *testing.T) {
	for edges, want := range map[string]map[string]int{
		"a>b b>c a>c":     {"a": 0, "b": 1, "c": 2},
		"a>c b>c":         {"a": 0, "b": 0, "c": 1},
		"a>b b>c a>d":     {"a": 0, "b": 1, "c": 2, "d": 1},
		"a>a":             {"a": 0},
		"a>b b>c c>a c>d": {"a": 0, "b": 1, "c": 2, "d": 3},
	} {
		got := map[string]int{}
		for _, n := range draw(part{Graph: graphOf(strings.Fields(edges)...)}, nil).Nodes {
			got[n.ID] = (n.X - margin) / (nodeWidth + minGap)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", edges, diff)
		}
	}
}

// Edges curve only between columns, so one whose lanes are clear is behind no box.
func TestNothingOverlapsInAnyGraph(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		boxes, wires := make([]*slot, 1+random.IntN(30)), make([]*wire, random.IntN(60))
		for i := range boxes {
			boxes[i] = &slot{isBox: true}
		}
		for i := range wires { // with cycles, loops and repeats
			wires[i] = &wire{from: boxes[random.IntN(len(boxes))], to: boxes[random.IntN(len(boxes))], style: fmt.Sprint(random.IntN(2))}
		}
		var p picture
		p.place(boxes, wires)
		all := slices.Clone(boxes)
		for _, w := range wires {
			if all = append(all, w.path...); len(w.path) != 1+max(w.from.column-w.to.column, w.to.column-w.from.column) {
				t.Fatalf("seed %d: a wire skips a column", seed)
			}
		}
		for _, box := range boxes {
			if box.x < 0 || box.x+nodeWidth > p.Width || box.y < nodeHeight/2 || box.y+nodeHeight/2 > p.Height {
				t.Fatalf("seed %d: a box is outside the picture", seed)
			}
			for _, s := range all {
				if s != box && max(s.x-box.x, box.x-s.x) < nodeWidth && max(s.y-box.y, box.y-s.y) < (s.room()+box.room())/2 {
					t.Fatalf("seed %d: something is behind the box at %d, %d", seed, box.x, box.y)
				}
			}
		}
	}
}

func TestATreeIsDrawnWithNoCrossing(t *testing.T) {
	boxes := []*slot{{isBox: true}}
	var wires []*wire
	random := rand.New(rand.NewPCG(1, 0))
	for range 40 {
		leaf := &slot{isBox: true}
		wires, boxes = append(wires, &wire{from: leaf, to: boxes[random.IntN(len(boxes))]}), append(boxes, leaf)
	}
	assignColumns(boxes, wires)
	columns := addLanes(boxes, wires)
	if untangle(columns); allCrossings(columns) != 0 {
		t.Errorf("there are %d crossings", allCrossings(columns))
	}
}

func TestALargeChainIsBoundedAndNoNodeIsCutOff(t *testing.T) {
	var edges []string
	p := part{centre: map[string]bool{"hub": true}, distance: map[string]int{}}
	for i := range 1000 {
		edges, p.distance[fmt.Sprint("far", i)] = append(edges, fmt.Sprintf("far%d>near%d", i, i%100)), 1
	}
	for i := range 100 {
		for step := 1; step < 6; step++ {
			edges = append(edges, fmt.Sprintf("near%d>near%d", i, (i+step)%100))
		}
		edges = append(edges, fmt.Sprintf("near%d>hub", i))
	}
	p.Graph = graphOf(edges...)
	p.trim()
	drawn := draw(p, nil)
	if len(drawn.Nodes) != maxNodes || len(drawn.Edges) != maxEdges || drawn.Apart != 0 || !slices.ContainsFunc(drawn.Nodes, func(n *drawnNode) bool { return n.Centre }) {
		t.Errorf("drew %d nodes and %d edges, with some apart at %d", len(drawn.Nodes), len(drawn.Edges), drawn.Apart)
	}
}
