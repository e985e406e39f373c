package namespaces_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/controller/namespaces"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

// A world is a cluster and a broker that answers as a replica does. Nothing is
// cleaned up but while a test lets it lead.
type world struct {
	*controllertest.Platform
	t *testing.T

	tenants *atomic.Pointer[namespaces.Tenants]
	full    *atomic.Bool // the store takes no notes
	refused *atomic.Int32
}

// fillable is the world's store, which can be full.
type fillable struct {
	store.Store
	w world
}

func (s fillable) WriteNotes(ctx context.Context, changes store.RawNotes) error {
	if s.w.full.Load() {
		s.w.refused.Add(1)
		return errors.New("the disk is full")
	}
	return s.Store.WriteNotes(ctx, changes)
}

// restart gives the broker a new Tenants, with the admin's rights or another user's.
func (w world) restart(user string) {
	config, err := clientcmd.BuildConfigFromFlags("", w.Kubeconfig)
	w.Must(err)
	config.Impersonate.UserName = user
	api, err := cluster.New(config, "default", "", slog.New(slog.DiscardHandler))
	w.Must(err)
	ctx := w.t.Context()
	var following sync.WaitGroup
	following.Go(func() { _ = api.Follow(ctx, []*cluster.Kind{cluster.Namespace}) })
	w.t.Cleanup(following.Wait)
	tenants, err := namespaces.Open(ctx, api, fillable{w.Broker.Store, w})
	w.Must(err)
	w.tenants.Store(tenants)
	if user == "" {
		harness.Eventually(w.t, "the cache", func() bool { return api.State(cluster.Namespace) == cluster.Cached })
	}
}

// lead runs the controller until the store has noted the namespace as it is, or "" as gone.
func (w world) lead(name, uid string) {
	w.t.Helper()
	defer w.Run(w.tenants.Load().Controller())()
	harness.Eventually(w.t, "the note on "+name, func() bool {
		notes, err := w.Broker.Store.ReadNotes(w.t.Context(), store.Namespaces)
		w.Must(err)
		note := string(notes["namespaces/"+name])
		return note != "" && strings.Contains(note, uid) && strings.Contains(note, `"uid"`) == (uid != "")
	})
}

func (w world) create(name string) (uid string) {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	w.Must(w.API.Create(w.t.Context(), ns))
	return string(ns.UID)
}

func (w world) nextSecond() {
	now := time.Now().Unix()
	harness.Eventually(w.t, "the next second, by which objects are younger", func() bool { return time.Now().Unix() > now })
}

// want sends an OSB request about a path such as "shop/instance/binding". One that
// starts with a slash goes to the shared catalog, in that namespace's name.
func (w world) want(status int, method, path, password string) {
	w.t.Helper()
	ids := strings.Split(strings.TrimPrefix(path, "/"), "/")
	user, url := ids[0], "/namespaces/"+ids[0]
	if path[0] == '/' {
		user, url = "_cluster", ""
	}
	if url += harness.InstancePath(ids[1]); len(ids) > 2 {
		url += "/service_bindings/" + ids[2]
	}
	if password == "" {
		password = w.Broker.Password(user)
	}
	c := w.Broker.Rules().Catalog
	body := fmt.Sprintf(`{"service_id": %q, "plan_id": %q, "context": {"namespace": %q}}`, c.OfferingID("rbac"), c.PlanID("rbac", "api"), ids[0])
	request, reply := httptest.NewRequestWithContext(w.t.Context(), method, url, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("X-Broker-API-Version", "2.17")
	request.SetBasicAuth(user, password)
	if w.Broker.ServeHTTP(reply, request); reply.Code != status {
		w.t.Fatalf("%s %s: got %d, want %d: %s", method, path, reply.Code, status, reply.Body)
	}
}

func (w world) bind(paths ...string) {
	w.t.Helper()
	for _, path := range paths {
		w.want(http.StatusCreated, http.MethodPut, path, "")
		w.want(http.StatusCreated, http.MethodPut, path+"/b", "")
	}
}

func (w world) stored(namespace string) (paths []string) {
	for record, err := range store.Scan(w.t.Context(), w.Broker.Rules().Store, store.Position{}) {
		if w.Must(err); record.Value.Namespace == namespace {
			paths = append(paths, record.Base+"/"+record.Instance)
		}
	}
	slices.Sort(paths)
	return paths
}

func (w world) wantStored(namespace string, paths ...string) {
	w.t.Helper()
	if diff := cmp.Diff(paths, w.stored(namespace)); diff != "" {
		w.t.Fatalf("the instances of %s (-want +got):\n%s", namespace, diff)
	}
}

// settled returns a world with a namespace that the store has seen, an instance under
// its URL and one on /, and its password.
func (w world) settled(t *testing.T, name string) (_ world, password string) {
	w.Platform, w.t = w.For(t), t
	uid := w.create(name)
	w.restart("")
	w.lead(name, uid)
	w.bind(name+"/own", "/"+name+"/"+name)
	password = w.Broker.Password(name)
	w.nextSecond()
	return w, password
}

func TestADeletedNamespaceTakesWhatIsItsOwn(t *testing.T) {
	w := world{controllertest.Start(t), t, new(atomic.Pointer[namespaces.Tenants]), new(atomic.Bool), new(atomic.Int32)}
	w.Broker.Tenants = func(ctx context.Context, name string) (lifecycle.Tenant, error) {
		return w.tenants.Load().Of(ctx, name)
	}
	w.App("rbac", 8000, "")
	w.restart("")
	stop := w.Run()
	harness.Eventually(t, "the catalog", func() bool { return w.Broker.Rules() != nil })
	stop()
	w.bind("never/own", "/never/never")

	t.Run("gone", func(t *testing.T) {
		w, old := w.settled(t, "gone")
		w.DeleteNamespace("gone")
		w.lead("gone", "")
		w.wantStored("gone")
		w.want(http.StatusUnauthorized, http.MethodPut, "gone/own", old)

		t.Log("What is made while there is no such namespace isn't the next one's either.")
		w.bind("gone/between")
		uid := w.create("gone")
		w.want(http.StatusNotFound, http.MethodGet, "gone/between", "")
		w.bind("gone/new")
		w.lead("gone", uid)
		w.wantStored("gone", "gone/new")
	})

	t.Run("made again, before and after a clean-up that is cut short", func(t *testing.T) {
		w, old := w.settled(t, "again")
		w.bind("again/untouched", "again/reused")
		w.nextSecond()
		w.DeleteNamespace("again")
		uid := w.create("again")
		fresh := w.Broker.Password("again")
		w.restart("")
		check := func() {
			t.Helper()
			w.want(http.StatusUnauthorized, http.MethodGet, "again/own/b", old)
			w.want(http.StatusNotFound, http.MethodGet, "again/own/b", fresh)
			w.want(http.StatusBadRequest, http.MethodPut, "/again/again/b", "")
			w.want(http.StatusOK, http.MethodGet, "again/reused/b", fresh)
			w.want(http.StatusOK, http.MethodGet, "/again/new/b", "")
		}
		w.bind("again/reused", "/again/new")
		check()
		w.wantStored("again", "/new", "again/reused", "again/untouched")

		w.full.Store(true)
		stop := w.Run(w.tenants.Load().Controller())
		harness.Eventually(t, "the clean-up to fail", func() bool { return w.refused.Load() > 0 })
		stop()
		w.full.Store(false)
		w.restart("")
		check()
		w.lead("again", uid)
		check()
		w.wantStored("again", "/new", "again/reused")
	})

	t.Run("a Dependency of the new one keeps its records", func(t *testing.T) {
		w, _ := w.settled(t, "declared")
		w.DeleteNamespace("declared")
		uid := w.create("declared")
		w.restart("")
		w.Apply("---\n{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac, namespace: declared}}")
		stop := w.Run(dependencies.Controller(dependencies.Options{}))
		w.Want("Bound", "dependency/rbac -n declared", `{.status.conditions[?(@.type=="Ready")].reason}`)
		stop()
		w.lead("declared", uid)
		w.wantStored("declared", "declared/"+lifecycle.Declaration{Name: "rbac"}.Ref().Instance)
	})

	t.Run("one that is only Terminating keeps all", func(t *testing.T) {
		w, old := w.settled(t, "ending")
		w.Kubectl("delete", "namespace", "ending", "--wait=false")
		w.lead("later", w.create("later"))
		w.want(http.StatusOK, http.MethodGet, "ending/own/b", old)
		w.wantStored("ending", "/ending", "ending/own")
	})

	t.Run("notes from another cluster end nothing", func(t *testing.T) {
		w := w
		w.Platform, w.t = w.For(t), t
		w.bind("moved/own", "left/own")
		old, theirs := w.Broker.Password("moved"), []byte(`{"cluster":"another","uid":"0a1b"}`)
		w.Must(w.Broker.Store.WriteNotes(t.Context(), store.RawNotes{"namespaces/moved": theirs, "namespaces/left": theirs}))
		w.nextSecond()
		uid := w.create("moved")
		w.restart("")
		w.want(http.StatusOK, http.MethodGet, "moved/own/b", old)
		w.lead("moved", uid)
		w.want(http.StatusOK, http.MethodGet, "moved/own/b", old)
		w.want(http.StatusOK, http.MethodGet, "left/own/b", "")

		t.Log("From then on, it counts as seen here.")
		w.DeleteNamespace("moved")
		w.lead("moved", "")
		w.wantStored("moved")
	})

	t.Run("a broker that was refused serves as before, and catches up", func(t *testing.T) {
		w, old := w.settled(t, "blind")
		w.DeleteNamespace("blind")
		uid := w.create("blind")
		w.restart("nobody")
		w.want(http.StatusOK, http.MethodGet, "blind/own/b", old)
		w.nextSecond()
		w.bind("blind/new")
		w.restart("")
		w.lead("blind", uid)
		w.wantStored("blind", "blind/new")
	})

	t.Run("with the API server away, only a name in doubt waits", func(t *testing.T) {
		w, old := w.settled(t, "doubt")
		w.lead("steady", w.create("steady"))
		w.bind("steady/own")
		w.DeleteNamespace("doubt")
		w.restart("")
		w.StopAPIServer()
		w.want(http.StatusOK, http.MethodGet, "steady/own/b", "")
		w.want(http.StatusServiceUnavailable, http.MethodGet, "doubt/own/b", old)
		w.want(http.StatusServiceUnavailable, http.MethodGet, "/doubt/doubt/b", "")
		w.wantStored("doubt", "/doubt", "doubt/own")
	})
	w.wantStored("never", "/never", "never/own")
}
