package lifecycle_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/store"
)

func TestOnlyServesMovesAConsumerBack(t *testing.T) {
	local := catalog.App{Name: "rbac", Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{Port: 80}}}}
	peer := func(etag string, serves ...string) peers.Set {
		return peers.Set{{Name: "eu", ETag: etag, Spec: v1.PeerSpec{Import: &v1.Import{Apps: []string{"rbac"}, Serves: map[string][]string{"rbac": serves}}}}}
	}
	holds := func(side store.Side, peer string) []store.Given {
		return []store.Given{{App: "rbac", Side: side, Peer: peer}}
	}
	moved, stayed := holds(store.Remote, "eu"), holds(store.Local, "")
	for _, c := range []struct {
		name     string
		noLocal  bool
		peers    peers.Set
		held     []store.Given
		want     string // of a plan
		inBundle string // where rbac is optional
	}{
		{"moved, and withdrawn", false, peer("e", "*"), moved, "refused", "kept"},
		{"moved, and not yet fetched", false, peer("", "*"), moved, "unanswered", "kept"},
		{"moved, and the Peer is deleted", false, nil, moved, "refused", "kept"},
		{"moved, and the Peer is unreadable", false, peers.Set{{Name: "eu", Unreadable: true}}, moved, "unanswered", "kept"},
		{"moved, and taken out of serves", false, peer("", "other"), moved, "local", "local"},
		{"moved to a remote App that is deleted", false, nil, holds(store.Remote, ""), "local", "local"},
		{"still local", false, peer("e", "*"), stayed, "local", "local"},
		{"new, and withdrawn", false, peer("e", "*"), nil, "refused", "left out"},
		{"new, and not yet fetched", false, peer("", "*"), nil, "unanswered", "left out"},
		{"new, and not in serves", false, peer("", "other"), nil, "local", "local"},
		{"only imported, and not yet fetched", true, peer(""), moved, "refused", "kept"},
		{"only imported, and withdrawn", true, peer("e"), moved, "refused", "left out"},
	} {
		t.Run(c.name, func(t *testing.T) {
			audit := local
			audit.Name = "audit"
			apps := []catalog.App{audit, local}
			if c.noLocal {
				apps = apps[:1]
			}
			s := &lifecycle.Snapshot{Peers: c.peers}
			var err error
			if s.Catalog, err = catalog.New(catalog.Config{Apps: apps}); err != nil {
				t.Fatal(err)
			}
			view, last := s.View("shop", "shop"), store.Delivery{Credentials: []byte(`{}`), Apps: append([]store.Given{}, c.held...)}
			follow := func(in store.Instance) (string, *lifecycle.Error) {
				today, gone := s.Follow(view, &in, store.BindingParameters{}, last)
				refusal, _ := errors.AsType[*lifecycle.Error](gone)
				switch i := slices.IndexFunc(today.Apps, func(g store.Given) bool { return g.App == "rbac" }); {
				case i < 0:
					return "left out", refusal
				case gone != nil:
					return "kept", refusal
				default:
					return string(today.Apps[i].Side), refusal
				}
			}

			got, refusal := follow(store.Instance{Namespace: "shop", App: "rbac", Plan: "api", Parameters: store.InstanceParameters{Consumer: "cart"}})
			if refusal != nil {
				got = map[bool]string{false: "refused", true: "unanswered"}[refusal.Unanswered]
			}
			inBundle, _ := follow(store.Instance{Namespace: "shop", App: catalog.BundleName, Plan: catalog.BundlePlan, Parameters: store.InstanceParameters{
				Consumer: "cart", OptionalDependencies: []string{"rbac"},
			}})
			if got != c.want || inBundle != c.inBundle {
				t.Errorf("the plan is %s, and the bundle's entry %s; want %s and %s", got, inBundle, c.want, c.inBundle)
			}
		})
	}
}
