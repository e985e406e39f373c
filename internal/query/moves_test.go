package query_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/storetest"
)

var seeds = flag.Uint64("seeds", 12, "how many random moves to try")

// A world is a move of rbac, and what each consumer really has.
type world struct {
	*testing.T
	*rand.Rand
	rules lifecycle.Rules

	host    string // the local app's; every one starts with "here"
	serves  []string
	hidden  bool // from lab
	ownCopy bool // lab has one

	bindings map[store.Ref]string // their credentials
	pods     []pod
	spec     v1.DependencySpec // of the one Dependency
	secret   store.Delivery
}

// A pod has the credentials that were in the Secret when it started.
type pod = string

func newWorld(t *testing.T, seed uint64) *world {
	records, err := boltstore.Open(t.TempDir(), storetest.Roomy)
	check(t, err, nil, nil)
	t.Cleanup(func() { check(t, records.Close(), nil, nil) })
	w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), host: "here.svc", bindings: map[store.Ref]string{}, spec: v1.DependencySpec{App: "rbac", Consumer: "web"}}
	w.rules = lifecycle.Rules{Store: records, Log: slog.New(slog.DiscardHandler)}
	w.load()
	return w
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) load() {
	local, remote, own := app("platform", "rbac"), app("platform", "rbac"), app("lab", "rbac")
	local.Deployments[0].Hostname, local.Deployments[0].Private = w.host, &catalog.Ports{Port: 81}
	remote.Deployments[0].Hostname, remote.Remote = "rbac.eu.example.com", &catalog.Remote{Serves: w.serves}
	apps := []catalog.App{local, remote, app("platform", "audit")}
	if own.Scope = catalog.ScopeNamespace; w.ownCopy {
		apps = append(apps, own)
	}
	c, err := catalog.New(catalog.Config{Apps: apps})
	check(w.T, err, nil, nil)
	w.rules.Snapshot = &lifecycle.Snapshot{Catalog: c}
	if w.hidden {
		w.rules.Policies, err = filters.New(filters.Policy{Name: "p", Namespaces: []string{"lab"}, Blacklist: []filters.Entry{{Pattern: "rbac"}}})
		check(w.T, err, nil, nil)
	}
}

func (w *world) editManifests() {
	switch w.IntN(8) {
	case 0:
		w.host = pick(w, "here.svc", "here-2.svc", "here.example.com")
	case 1:
		w.hidden = !w.hidden
	case 2:
		w.ownCopy = !w.ownCopy
	default:
		w.serves = pick(w, nil, []string{"cart"}, []string{"*"}, []string{"*"}, []string{"*"})
	}
	w.load()
}

// request is for one of a few instances, with one of two bindings.
func (w *world) request() lifecycle.Request {
	plan := pick(w, "rbac/api", "rbac/api", "rbac/api.private", catalog.BundleName+"/"+catalog.BundlePlan)
	app, name, _ := strings.Cut(plan, "/")
	namespace := pick(w, "shop", "lab")
	o := w.rules.Catalog.Offering("", app)
	p, _ := o.Plan(name)
	q := lifecycle.Request{ServiceID: o.ID, PlanID: p.ID, Namespace: namespace, Parameters: []byte(`{"consumer":"cart"}`)}
	q.Key = store.Key{Base: namespace, Instance: plan}
	if o.IsBundle() {
		q.Parameters = fmt.Appendf(nil, `{"consumer":"cart","dependencies":[%q]}`, pick(w, "rbac", "rbac", "audit"))
	}
	return q
}

// bind may be refused at any step, as a real one may.
func (w *world) bind() {
	q := w.request()
	_, _ = w.rules.Provision(w.Context(), q)
	_, _ = w.rules.Update(w.Context(), q)
	if q.Binding, q.Parameters = pick(w, "a", "b"), nil; w.IntN(4) > 0 {
		w.deliver(q)
	}
}

func (w *world) deliver(q lifecycle.Request) {
	if result, err := w.rules.Bind(w.Context(), q); err == nil {
		w.bindings[q.Ref] = string(result.Delivery.Credentials)
	}
}

func (w *world) deprovision() { w.remove(w.request()) }

func (w *world) remove(q lifecycle.Request) {
	_, err := w.rules.Deprovision(w.Context(), q)
	check(w.T, err, nil, nil)
	for _, q.Binding = range []string{"a", "b"} {
		delete(w.bindings, q.Ref)
	}
}

func (w *world) editDependency() {
	w.spec = pick(w, v1.DependencySpec{App: "rbac"}, v1.DependencySpec{App: "rbac"}, v1.DependencySpec{App: "audit"},
		v1.DependencySpec{App: catalog.BundleName, Dependencies: []string{"rbac"}})
	w.spec.Consumer = "web"
}

// reconcile does what the controller of Dependencies does.
func (w *world) reconcile() {
	d := lifecycle.Declaration{Namespace: "web", Name: "d", DependencySpec: w.spec}
	result, err := w.rules.Declare(w.Context(), d, nil)
	check(w.T, err, nil, nil)
	w.secret = result.Delivery
	behind := slices.ContainsFunc(w.pods, func(p pod) bool { return p != string(w.secret.Credentials) })
	check(w.T, w.rules.Arrived(w.Context(), d, w.secret.Fingerprint(), !behind), nil, nil)
}

func (w *world) replacePod() {
	if w.secret.Credentials != nil {
		w.pods = append(w.pods[max(0, len(w.pods)-1):], string(w.secret.Credentials))
	}
}

// roll edits the Dependency, and replaces one of its pods.
func (w *world) roll() {
	w.editDependency()
	w.reconcile()
	w.replacePod()
}

// catchUp rebinds every binding, or removes it if it is stuck, and replaces every pod.
func (w *world) catchUp() {
	for _, m := range w.move().Items {
		q := lifecycle.Request{Ref: store.Ref{Key: store.Key{Base: m.Namespace, Instance: m.InstanceID}}}
		if m.Step == query.Stuck && m.Who.Dependency == "" {
			w.remove(q)
		}
	}
	for ref := range w.bindings {
		app, name, _ := strings.Cut(ref.Instance, "/")
		plan, _ := w.rules.Catalog.Offering("", app).Plan(name)
		w.deliver(lifecycle.Request{Ref: ref, ServiceID: plan.Offering.ID, PlanID: plan.ID})
	}
	w.reconcile()
	w.replacePod()
	w.replacePod()
	w.reconcile()
}

func (w *world) move() query.MoveDetail {
	p := query.Platform{Snapshot: w.rules.Snapshot, Store: w.rules.Store, Cluster: query.Cluster{TracksPods: true, HardCoded: hardCoded(nil)}}
	p.Targets = map[string]serving.Target{"rbac": healthy()}
	move, err := p.Move(w.Context(), "rbac", query.Paging{Limit: 100})
	check(w.T, err, nil, nil)
	return move
}

func (w *world) holdsLocal() bool {
	return strings.Contains(fmt.Sprint(w.bindings, w.pods, string(w.secret.Credentials)), "//here")
}

func TestTheLocalAppNeverMayGoWhileItsAddressIsHeld(t *testing.T) {
	mayGo := 0
	for seed := range *seeds {
		w := newWorld(t, seed)
		for step := range 150 {
			pick(w, w.editManifests, w.editManifests, w.bind, w.deprovision, w.editDependency, w.reconcile, w.reconcile, w.replacePod, w.roll, w.roll, w.catchUp)()
			if move := w.move(); move.CanGo {
				if mayGo++; w.holdsLocal() {
					text, _ := json.Marshal(move)
					t.Fatalf("seed %d, step %d: %s\nbindings: %v\npods: %v", seed, step, text, w.bindings, w.pods)
				}
			}
		}

		w.serves = []string{"*"}
		w.load()
		w.catchUp()
		if move := w.move(); !move.CanGo {
			t.Errorf("seed %d: all have followed, and %s %+v", seed, move.Verdict, move.Items)
		}
	}
	if mayGo < int(*seeds) {
		t.Errorf("the verdict was only %d times that the app may go", mayGo)
	}
}

func TestAPodMayHoldAnAddressFromBetweenTwoThatTheStoreHas(t *testing.T) {
	w := newWorld(t, 0)
	for _, w.serves = range [][]string{{"*"}, nil, {"*"}} {
		w.load()
		w.reconcile()
		w.replacePod()
	}
	w.reconcile()
	move := w.move()
	check(t, nil, []any{true, false, query.Mixed, query.Behind}, []any{w.holdsLocal(), move.CanGo, move.Items[0].Holds, move.Items[0].Step})
	w.catchUp()
	check(t, nil, "The local rbac can go.", w.move().Verdict)
}

func TestAPodMayHoldAnAppThatItsDependencyNamedForAWhile(t *testing.T) {
	bundle := func(apps ...string) v1.DependencySpec {
		return v1.DependencySpec{App: catalog.BundleName, Consumer: "web", Dependencies: apps}
	}
	for _, specs := range [][]v1.DependencySpec{
		{{App: "audit"}, {App: "rbac"}, {App: "audit"}},
		{bundle("audit"), bundle("audit", "rbac"), bundle("audit")},
	} {
		w := newWorld(t, 0)
		for _, w.spec = range specs {
			w.reconcile()
			w.replacePod()
		}
		w.reconcile()
		check(t, nil, []any{true, "The local rbac can't go yet: 1 behind."}, []any{w.holdsLocal(), w.move().Verdict})
		w.catchUp()
		check(t, nil, "The local rbac can go.", w.move().Verdict)
	}
}

func TestABundleLosesNoPlanThatItCannotSee(t *testing.T) {
	w := newWorld(t, 0)
	w.spec = v1.DependencySpec{App: catalog.BundleName, Consumer: "web", Dependencies: []string{"rbac"}}
	w.reconcile()
	check(t, nil, "the remote app gives its bundle no api.private", w.move().Items[0].Reason)
	var err error
	w.rules.Policies, err = filters.New(filters.Policy{Name: "p", Blacklist: []filters.Entry{{Pattern: "*/*.private"}}})
	check(t, err, "", w.move().Items[0].Reason)
}
