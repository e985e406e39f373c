package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/store"
)

// oneRecord is a store whose every key holds the same state. It keeps no write,
// so a fuzzer's input does the same each time, and waits for no disk.
type oneRecord struct {
	store.Store
	state store.State
}

func (s *oneRecord) Update(_ context.Context, _ store.Ref, change store.Change) error {
	_, err := change(s.state)
	return err
}

// FuzzRequest holds every write to a JSON object, and a status that OSB allows.
func FuzzRequest(f *testing.F) {
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{{
		Name: "rbac", Namespace: "shop", Routing: &catalog.Routing{Hostname: "h", Routes: []catalog.Route{{Path: "/a"}}},
		Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{TLSPort: 1}}},
	}}})
	if err != nil {
		f.Fatal(err)
	}
	b, err := Open(f.Context(), Config{Catalog: c, DataDir: f.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	defer b.Close()
	records := &oneRecord{Store: b.core.Store}
	b.core.Store = records
	if err := b.Update(c, filters.Policies{}); err != nil {
		f.Fatal(err)
	}

	var states []store.State
	for _, o := range c.Listed() {
		in := &store.Instance{Namespace: "shop", App: o.Name, Plan: o.Plans[0].Name, Pending: o.IsBundle()}
		states = append(states, store.State{}, store.State{Instance: in}, store.State{Instance: in, Predecessor: &store.Binding{}})
		for i, rest := range []string{
			`"context":{"namespace":"shop","instance_name":"n"},"parameters":{"consumer":"rbac"}`,
			`"organization_guid":"o","space_guid":"s","parameters":{"consumer":"a","dependencies":["b"],"optionalDependencies":[]}`,
			`"parameters":{"mountPath":"/m","route":"/a","format":"v2"},"predecessor_binding_id":"p"`,
		} {
			f.Add(uint8(i), uint8(len(states)-3+i), "id", fmt.Appendf(nil, `{"service_id":%q,"plan_id":%q,%s}`, o.ID, o.Plans[0].ID, rest))
		}
	}
	password := b.Password("shop")
	f.Fuzz(func(t *testing.T, operation, state uint8, id string, body []byte) {
		records.state = states[int(state)%len(states)]
		path, method := "/namespaces/shop/v2/service_instances/x"+url.PathEscape(id), http.MethodPut
		switch operation % 3 {
		case 1:
			method = http.MethodPatch
		case 2:
			path += "/service_bindings/b"
		}
		r := httptest.NewRequestWithContext(t.Context(), method, path+"?accepts_incomplete=true", bytes.NewReader(body))
		r.SetBasicAuth("shop", password)
		r.Header.Set("X-Broker-API-Version", "2.17")
		w := httptest.NewRecorder()
		b.ServeHTTP(w, r)

		var reply struct{ Description string }
		err := json.Unmarshal(w.Body.Bytes(), &reply)
		if err != nil || w.Code == http.StatusNotFound || w.Code >= 500 || (w.Code >= 400) != (reply.Description != "") {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}
