package query

import (
	"cmp"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A PackedGraph has the JSON of a Graph. It numbers nodes and sides, which makes an edge a quarter of its size.
type PackedGraph struct {
	Nodes []Node      `json:"nodes"`
	Edges packedEdges `json:"edges"`
}

type packedEdges struct {
	ids []string // of the nodes, by number
	all []packedEdge
}

type packedEdge struct {
	edgeKey
	edgeSum
}

func (p packedEdges) unpack(e packedEdge) Edge {
	return Edge{p.ids[e.from], p.ids[e.to], sides[e.side], sides[e.holds], !e.required, int(e.instances)}
}

// MarshalJSONTo unpacks one edge at a time.
func (p packedEdges) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	var edge Edge
	for _, e := range p.all {
		edge = p.unpack(e)
		if err := jsonv2.MarshalEncode(out, &edge); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndArray)
}

func (p PackedGraph) unpack() Graph {
	g := Graph{Nodes: p.Nodes, Edges: make([]Edge, len(p.Edges.all))}
	for i, e := range p.Edges.all {
		g.Edges[i] = p.Edges.unpack(e)
	}
	return g
}

type graphBuilder struct {
	nodes   []Node
	numbers map[string]int32 // by id
	edges   map[edgeKey]edgeSum
}

var sides = []Side{"", Local, Remote, Private, Missing, None, Mixed}

func (s Side) number() int8 { return int8(slices.Index(sides, s)) }

type edgeKey struct {
	from, to int32
	side     int8
}

type edgeSum struct {
	instances int32
	holds     int8
	required  bool
}

func (b *graphBuilder) number(n Node) int32 {
	number, known := b.numbers[n.ID]
	if !known {
		number = int32(len(b.nodes))
		b.nodes, b.numbers[n.ID] = append(b.nodes, n), number
	}
	return number
}

func (b *graphBuilder) add(from, to Node, d Dependency) {
	key := edgeKey{b.number(from), b.number(to), d.Side.number()}
	e := b.edges[key]
	b.edges[key] = edgeSum{e.instances + 1, sides[e.holds].and(d.Holds).number(), e.required || !d.Optional}
}

func (b *graphBuilder) pack() PackedGraph {
	ids, edges := make([]string, len(b.nodes)), make([]packedEdge, 0, len(b.edges))
	for i, n := range b.nodes {
		ids[i] = n.ID
	}
	for key, sum := range b.edges {
		edges = append(edges, packedEdge{key, sum})
	}
	nodes := append([]Node{}, b.nodes...)
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(edges, func(a, b packedEdge) int {
		return cmp.Or(cmp.Compare(ids[a.from], ids[b.from]), cmp.Compare(ids[a.to], ids[b.to]), cmp.Compare(sides[a.side], sides[b.side]))
	})
	return PackedGraph{nodes, packedEdges{ids, edges}}
}
