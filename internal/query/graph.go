package query

import (
	"context"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/store"
)

// A Graph is every app, every consumer, and the live dependencies between them.
type Graph struct {
	Nodes []Node `json:"nodes"` // sorted by id
	Edges []Edge `json:"edges"` // sorted by from, to and side
}

// NodeKind says what a Node is.
type NodeKind string

// The kinds of node.
const (
	LocalApp   NodeKind = "local"
	RemoteApp  NodeKind = "remote"
	MovingApp  NodeKind = "moving" // has a local and a remote app
	PrivateApp NodeKind = "private"
	MissingApp NodeKind = "missing"  // depended on, but in no manifest
	Consumer   NodeKind = "consumer" // has dependencies, but is in no manifest
)

// KindOf tells where an offering runs.
func KindOf(o *catalog.Offering) NodeKind {
	if o.Local != nil && o.Remote != nil && SideOf(o.Local) != Private {
		return MovingApp
	}
	return NodeKind(SideOf(o.App()))
}

// A Node is an app or a consumer. Its id is the name of a shared or missing app,
// and else "namespace/name". The unnamed consumers of a namespace are one node,
// with no name. A peer's consumer has the id "namespace/name@peer", which no name can give.
type Node struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Kind      NodeKind `json:"kind"`
	Peer      string   `json:"peer,omitempty"`
}

// Place is the namespace, as shop@us-east if it is a peer's.
func (n Node) Place() string { return marked(n.Namespace, n.Peer) }

// An Edge says that one node depends on another.
type Edge struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Side      Side   `json:"side"`
	Holds     Side   `json:"holds"`
	Optional  bool   `json:"optional"` // to every one of its instances
	Instances int    `json:"instances"`
}

func nodeOf(o *catalog.Offering) Node {
	n := Node{ID: o.Name, Name: o.Name, Namespace: o.App().Namespace, Kind: KindOf(o)}
	if n.Kind == PrivateApp {
		n.ID = n.Namespace + "/" + n.Name
	}
	return n
}

// consumerApp is the consumer's app, if that lives in the consumer's namespace.
func (p Platform) consumerApp(who Who) *catalog.Offering {
	if o := p.Catalog.Offering(who.Namespace, who.Consumer); who.Peer == "" && o != nil && !o.IsBundle() && o.App().Namespace == who.Namespace {
		return o
	}
	return nil
}

func (p Platform) consumerNode(who Who) Node {
	if o := p.consumerApp(who); o != nil {
		return nodeOf(o)
	}
	return Node{ID: marked(who.Namespace+"/"+who.Consumer, who.Peer), Name: who.Consumer, Namespace: who.Namespace, Kind: Consumer, Peer: who.Peer}
}

// appNode is the app that a name means in a view.
func appNode(view filters.View, app string) Node {
	if o := view.Offering(app); o != nil && !o.IsBundle() {
		return nodeOf(o)
	}
	return Node{ID: app, Name: app, Kind: MissingApp}
}

// Graph works out the whole graph.
func (p Platform) Graph(ctx context.Context) (Graph, error) {
	g, err := p.PackedGraph(ctx)
	return g.unpack(), err
}

// PackedGraph is Graph, for sending as JSON. Those who share an Index take turns, so that
// several at once need little more memory than one.
func (p Platform) PackedGraph(ctx context.Context) (PackedGraph, error) {
	if p.Index != nil {
		if err := p.Index.graphs.Acquire(ctx, 1); err != nil {
			return PackedGraph{}, err
		}
		defer p.Index.graphs.Release(1)
	}
	return p.graph(ctx, func(Dependency, Node) {})
}

// graph also shows visit each dependency in this cluster, with its consumer's node.
func (p Platform) graph(ctx context.Context, visit func(Dependency, Node)) (PackedGraph, error) {
	b := graphBuilder{numbers: map[string]int32{}, edges: map[edgeKey]edgeSum{}}
	for _, o := range p.Catalog.Offerings() {
		b.number(nodeOf(o))
	}
	err := p.eachDependency(ctx, store.Key{}, "", func(_ store.Key, d Dependency, view filters.View) bool {
		from := p.consumerNode(d.Who)
		b.add(from, appNode(view, d.App), d)
		visit(d, from)
		return true
	})
	shared := p.View("", "")
	for d := range p.reported("") {
		b.add(p.consumerNode(d.Who), appNode(shared, d.App), d)
	}
	return b.pack(), err
}
