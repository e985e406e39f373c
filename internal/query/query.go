// Package query answers the operator's questions: who depends on what, whose
// credentials are out of date, and why a namespace sees an app or doesn't. The
// commands, the admin API, the console and the metrics all ask here, so they
// cannot disagree.
//
// Each answer is worked out from the store and the catalog in service when it
// is asked for. An Index says which records to read for it.
package query

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"iter"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/store"
)

// A Platform is the snapshot and the store that one request is answered from.
type Platform struct {
	*lifecycle.Snapshot
	Store     store.Store
	Index     *Index // with nil, each question reads the whole store
	PeerNotes *peers.Notes
	Cluster

	only store.Pager // if set, each reads this part of the store
}

// Cluster is what the broker can see of Kubernetes. The zero Cluster sees nothing.
type Cluster struct {
	// TracksPods says that a Dependency's credentials count as delivered only once
	// its pods have them.
	TracksPods bool
	// Tokenless names the pods that use a Dependency's Secret, and mount no token for an audience.
	Tokenless func(ctx context.Context, namespace, dependency, audience string) ([]string, error)
	// HardCoded names, as namespace/pod, the pods with a local app's address written into their
	// environment or arguments. It is nil where the broker can't see pods.
	HardCoded  func(ctx context.Context, app *catalog.App) ([]string, error)
	Unrecorded Unrecorded // nil unless it serves Dependencies
	// Refused lists the Dependencies that ask for an app and have never had it, and the bundles that wait.
	// It fails with ErrDependenciesUnread until the broker has read them.
	Refused func(ctx context.Context, app string) ([]lifecycle.Declaration, error)
	Network isolation.Network
}

// Who identifies an instance and its consumer.
type Who struct {
	Namespace    string `json:"namespace"` // empty if the platform named none
	Consumer     string `json:"consumer,omitempty"`
	InstanceName string `json:"instance_name,omitempty"`
	Dependency   string `json:"dependency,omitempty"` // the object that the instance stands for
	InstanceID   string `json:"instance_id"`
	Shared       bool   `json:"shared"` // it was made on /, not under /namespaces/
	// Peer is the other cluster that has reported the consumer, which then has no ids.
	Peer string `json:"peer,omitempty"`
}

// Place is the namespace, as shop@us-east if it is a peer's.
func (w Who) Place() string { return marked(w.Namespace, w.Peer) }

// WhoseIs describes the owner of a record.
func WhoseIs(r store.Record) Who {
	return Who{
		Namespace: r.Value.Namespace, Consumer: r.Value.Parameters.Consumer,
		InstanceName: r.Value.Name, Dependency: r.Value.Owner, InstanceID: r.Instance, Shared: r.Base == "",
	}
}

// Name is the consumer's name for display. An instance is often named after the
// app that it depends on, so its name must not pass for the consumer's.
func (w Who) Name() string {
	switch {
	case w.Consumer != "":
		return w.Consumer
	case w.Peer != "":
		return "(unnamed)"
	case w.Dependency != "":
		return "(Dependency " + w.Dependency + ")"
	}
	return "(instance " + cmp.Or(w.InstanceName, w.InstanceID) + ")"
}

// Paging asks for a part of a list.
type Paging struct {
	Token string // the Next of the page before, or "" for the first
	Limit int    // at least 1
}

// A Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next_page_token,omitempty"` // empty on the last page
}

// ErrToken refuses a page token that no page gave.
var ErrToken = errors.New("the page token is not one that this list gave")

// A position is where a page starts: an instance, and one of its items.
type position struct {
	store.Key
	Item string
}

func (p position) token() string {
	text, _ := json.Marshal(p) // strings always encode
	return base64.RawURLEncoding.EncodeToString(text)
}

func (p Paging) start() (start position, _ error) {
	if p.Token == "" {
		return start, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(p.Token)
	if err != nil || json.Unmarshal(text, &start) != nil {
		return position{}, ErrToken
	}
	return start, nil
}

// each calls visit with every record from a position on, and the view of its owner,
// until visit returns false. An instance with many bindings has several records.
func (p Platform) each(ctx context.Context, from store.Position, visit func(store.Record, filters.View) bool) error {
	return p.eachOf(p.scan(ctx, from), visit)
}

func (p Platform) scan(ctx context.Context, from store.Position) iter.Seq2[store.Record, error] {
	if p.only != nil {
		return store.Scan(ctx, p.only, from)
	}
	return store.Scan(ctx, p.Store, from)
}

func (p Platform) eachOf(records iter.Seq2[store.Record, error], visit func(store.Record, filters.View) bool) error {
	viewOf := Views(p.Snapshot)
	for r, err := range records {
		if err != nil {
			return err
		}
		if !visit(r, viewOf(r.Base, r.Value.Namespace)) {
			break
		}
	}
	return nil
}

// Views returns a function like s.View that remembers its answers. Use it for one scan.
func Views(s *lifecycle.Snapshot) func(base, namespace string) filters.View {
	views := map[[2]string]filters.View{}
	return func(base, namespace string) filters.View {
		view, known := views[[2]string{base, namespace}]
		if !known {
			view = s.View(base, namespace)
			views[[2]string{base, namespace}] = view
		}
		return view
	}
}

// pageBytes ends a page of large items before its limit.
const pageBytes = 4 << 20

// list makes a page of the items that walk gives to add, which returns false once
// the page is full.
func list[T any](paging Paging, walk func(from position, add func(position, T) bool) error) (Page[T], error) {
	page := Page[T]{Items: []T{}}
	start, err := paging.start()
	if err != nil {
		return page, err
	}
	size := 0
	err = walk(start, func(at position, item T) bool {
		if len(page.Items) == paging.Limit || size >= pageBytes {
			page.Next = at.token()
			return false
		}
		text, _ := json.Marshal(item) // only to measure it
		page.Items, size = append(page.Items, item), size+len(text)
		return true
	})
	return page, err
}
