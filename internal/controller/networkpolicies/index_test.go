package networkpolicies

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/storetest"
)

type counting struct {
	store.Store
	read int
}

func (c *counting) Page(ctx context.Context, from store.Position, limit int) ([]store.Record, *store.Position, error) {
	page, next, err := c.Store.Page(ctx, from, limit)
	c.read += len(page)
	return page, next, err
}

func TestIndexReadsOnlyWhatChangedAndKeepsNoBinding(t *testing.T) {
	const namespaces, each = 50, 10
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	bound := func(namespace string) store.State {
		return store.State{
			Instance: &store.Instance{Namespace: namespace, App: "rbac", Plan: "api"},
			Binding:  &store.Binding{Delivered: store.Delivery{Credentials: []byte(`{"uri":"http://rbac-api.platform.svc:80"}`)}},
		}
	}
	dir := t.TempDir()
	must(boltstore.Restore(dir, store.Dump{Records: func(yield func(store.Record, error) bool) {
		for i := range namespaces * each {
			key := store.Key{Base: fmt.Sprint("team-", i/each), Instance: fmt.Sprint(i)}
			state := bound(key.Base)
			if !yield(store.Record{Key: key, Value: state.Instance, Bindings: []store.BindingRecord{{ID: "b", Value: state.Binding}}}, nil) {
				return
			}
		}
	}}))
	opened, err := boltstore.Open(dir, storetest.Roomy)
	must(err)
	defer opened.Close()
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{
		{Name: "rbac", Namespace: "platform", Isolate: true, Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{Port: 80}}}},
	}})
	must(err)
	records := &counting{Store: opened}
	s := &lifecycle.Rules{Snapshot: &lifecycle.Snapshot{Catalog: c}, Store: records}

	var x index
	want := func(what string, news bool, mostRead, grants int) {
		t.Helper()
		records.read = 0
		gotNews := x.refresh(t.Context(), s, true)
		if got := len(x.byService()[isolation.Ref{Namespace: "platform", Name: "rbac-api"}]); gotNews != news || records.read > mostRead || got != grants {
			t.Errorf("%s: news is %t, after %d records, with %d grants; want %t, at most %d, and %d", what, gotNews, records.read, got, news, mostRead, grants)
		}
	}
	bind := func(namespace string) {
		ref := store.Ref{Key: store.Key{Base: namespace, Instance: "new"}, Binding: "b"}
		must(opened.Update(t.Context(), ref, func(store.State) (store.State, error) { return bound(namespace), nil }))
	}
	want("at first", true, namespaces*each, namespaces)
	want("with no write", false, 0, namespaces)
	bind("team-1")
	want("one more binding of a namespace", false, 2*each, namespaces)
	bind("shop")
	want("a namespace's first", true, 2*each, namespaces+1)

	selecting, err := filters.New(filters.Policy{Name: "a", NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}, Blacklist: []filters.Entry{{Pattern: "rbac"}}})
	must(err)
	for _, unread := range []bool{true, false} {
		policies := selecting.WithNamespaces(filters.Namespaces{Unread: unread})
		x.refresh(t.Context(), &lifecycle.Rules{Snapshot: &lifecycle.Snapshot{Catalog: c, Policies: policies}, Store: records}, true)
		if doubt := x.doubt(); (doubt != nil) != unread {
			t.Errorf("with Namespaces unread: %t, the doubt is %v", unread, doubt)
		}
	}
}
