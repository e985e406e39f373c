package lifecycle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/catalogtest"
)

var (
	app       = catalogtest.App
	appOn     = catalogtest.AppOn
	remote    = catalogtest.Remote
	checkout  = catalogtest.Checkout
	blacklist = catalogtest.Blacklist
)

const (
	bundle      = "dependency-bundle/default"
	asCheckout  = `{"consumer":"checkout"}`
	waitTimeout = 10 * time.Minute
)

// A fixture has Rules on a bbolt store.
type fixture struct {
	*testing.T
	rules lifecycle.Rules
	log   bytes.Buffer
}

func open(t *testing.T, apps ...catalog.App) *fixture {
	t.Helper()
	f := &fixture{T: t}
	records, err := boltstore.Open(t.TempDir(), store.Limits{Instances: 100, Bindings: 100, Bytes: 1 << 20})
	f.must(err)
	t.Cleanup(func() { f.must(records.Close()) })
	f.rules = lifecycle.Rules{Snapshot: &lifecycle.Snapshot{}, Store: records, WaitTimeout: waitTimeout, Log: slog.New(slog.NewJSONHandler(&f.log, nil))}
	f.load(apps)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(want, got any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("(-want +got):\n%s", diff)
	}
}

func (f *fixture) load(apps []catalog.App, policies ...filters.Policy) {
	f.Helper()
	c, err := catalog.New(catalog.Config{Apps: apps})
	f.must(err)
	parsed, err := filters.New(policies...)
	f.must(err)
	f.rules.Snapshot = &lifecycle.Snapshot{Catalog: c, Policies: parsed, CA: f.rules.CA}
}

func (f *fixture) expectRecords(instances, bindings int) {
	f.Helper()
	count, err := f.rules.Store.Count(f.Context())
	f.must(err)
	f.equal(fmt.Sprint(instances, bindings), fmt.Sprint(count.Instances, count.Bindings))
}

// listing is the catalog that the namespace shop is sent.
func (f *fixture) listing() string {
	f.Helper()
	var text strings.Builder
	listing := osb.NewEncoder(f.rules.Catalog).Listing(f.rules.View("shop", ""))
	_, err := listing.WriteTo(&text)
	f.must(err)
	return listing.ETag + text.String()
}

// A request is built up by its methods, each of which returns a copy.
type request struct {
	lifecycle.Request
	app, plan string
}

// The records of most tests. The shared ones are under / and not under a namespace's URL.
var (
	instance      = request{Request: lifecycle.Request{Ref: store.Ref{Key: store.Key{Base: "shop", Instance: "i"}}}}
	second        = request{Request: lifecycle.Request{Ref: store.Ref{Key: store.Key{Base: "shop", Instance: "i2"}}}}
	shared        = request{Request: lifecycle.Request{Ref: store.Ref{Key: store.Key{Instance: "i"}}}}
	binding       = instance.binding("b")
	sharedBinding = shared.binding("b")
	successor     = instance.binding("b2")
)

// of takes "app/plan", or only the app.
func (q request) of(plan string) request {
	q.app, q.plan, _ = strings.Cut(plan, "/")
	return q
}

func (q request) binding(id string) request {
	q.Binding = id
	return q
}

func (q request) with(parameters string) request {
	q.Parameters = json.RawMessage(parameters)
	return q
}

func (q request) in(namespace string) request {
	q.Namespace = namespace
	return q
}

func (q request) after(predecessor string) request {
	q.Predecessor = predecessor
	return q
}

func (q request) async() request {
	q.AcceptsIncomplete = true
	return q
}

func (f *fixture) withIDs(q request) lifecycle.Request {
	if q.app != "" {
		q.ServiceID = f.rules.Catalog.OfferingID(q.app)
	}
	if q.plan != "" {
		q.PlanID = f.rules.Catalog.PlanID(q.app, q.plan)
	}
	return q.Request
}

type operation func(lifecycle.Rules, context.Context, lifecycle.Request) (lifecycle.Result, error)

var (
	provision    = lifecycle.Rules.Provision
	update       = lifecycle.Rules.Update
	fetch        = lifecycle.Rules.Instance
	progress     = lifecycle.Rules.Progress
	deprovision  = lifecycle.Rules.Deprovision
	bind         = lifecycle.Rules.Bind
	fetchBinding = lifecycle.Rules.Binding
	unbind       = lifecycle.Rules.Unbind
)

// An outcome is one of these, or the lifecycle.Kind of a refusal.
type outcome any

const (
	unchanged = lifecycle.Change("")
	created   = lifecycle.Created
	updated   = lifecycle.Updated
	deleted   = lifecycle.Deleted
	waiting   = "waiting"
	failed    = "failed"
)

// run also returns all that a caller may be told. An Error's Reason, and the instance
// of a refused request, are only for the log.
func (f *fixture) run(op operation, q request) (_ outcome, told string) {
	result, err := op(f.rules, f.Context(), f.withIDs(q))
	public := func(e *lifecycle.Error) string {
		if e == nil {
			return ""
		}
		return fmt.Sprintln(e.Kind, e.Field, e.Missing, e.Message)
	}
	refusal, refused := errors.AsType[*lifecycle.Error](err)
	told = public(refusal) + public(result.Waiting) + public(result.Gone)
	switch {
	case refused:
		return refusal.Kind, told
	case err != nil:
		return err, err.Error()
	case result.Waiting != nil && result.Instance.Failure != "":
		return failed, result.Instance.Failure
	case result.Waiting != nil:
		return waiting, told
	case result.Binding != nil:
		told += fmt.Sprintf("%s %v %+v", result.Delivery.Credentials, result.Delivery.Endpoints, result.Binding.Parameters)
	case result.Instance != nil:
		told += fmt.Sprintf("%s/%s %+v", result.Instance.App, result.Instance.Plan, result.Instance.Parameters)
	}
	return result.Change, told
}

// expect checks an operation's outcome, and that the caller is told every one of words.
func (f *fixture) expect(want outcome, op operation, q request, words ...string) (told string) {
	f.Helper()
	got, told := f.run(op, q)
	if got != want {
		f.Errorf("got %#v, want %#v: %s", got, want, told)
	}
	for _, word := range words {
		if !strings.Contains(told, word) {
			f.Errorf("got %s\nwant %s in it", told, word)
		}
	}
	return told
}

// bound makes the instance and the binding of most tests.
func (f *fixture) bound(plan string) {
	f.Helper()
	f.expect(created, provision, instance.of(plan))
	f.expect(created, bind, binding.of(plan))
}
