package cluster

import (
	"errors"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/internal/manifest"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), u); err != nil {
		t.Fatal(err)
	}
	return u
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compacted(t *testing.T, k *Kind, whole *unstructured.Unstructured) *Object {
	t.Helper()
	item := &Object{}
	must(t, item.UnmarshalJSON(encode(whole)))
	k.Compact(item)
	return item
}

// after gives the set that follows s when one kind is in a state, with these
// objects, and the others are empty.
func after(t *testing.T, s manifestSet, kind *Kind, state State, objects ...string) manifestSet {
	t.Helper()
	next, err := s.next(func(k *Kind) (list []client.Object, _ State, _ error) {
		if k != kind {
			return nil, Cached, nil
		}
		for _, text := range objects {
			list = append(list, compacted(t, k, object(t, text)))
		}
		return list, state, nil
	})
	must(t, err)
	return next
}

const rbac = `{kind: App, metadata: {name: rbac, uid: a}}`

func TestOnlyWhatIsReadCausesALoad(t *testing.T) {
	for name, test := range map[string]struct {
		next  string
		loads bool
	}{
		"status":               {`{kind: App, metadata: {name: rbac, uid: a, resourceVersion: "2"}, status: {conditions: []}}`, false},
		"bookkeeping":          {`{kind: App, metadata: {name: rbac, uid: a, finalizers: [x], managedFields: [{manager: x}]}}`, false},
		"another's annotation": {`{kind: App, metadata: {name: rbac, uid: a, annotations: {example.com/x: z}}}`, false},
		"our annotation":       {`{kind: App, metadata: {name: rbac, uid: a, annotations: {depbroker.dev/scope: Granted}}}`, true},
		"label":                {`{kind: App, metadata: {name: rbac, uid: a, labels: {tier: core}}}`, true},
		"spec":                 {`{kind: App, metadata: {name: rbac, uid: a}, spec: {free: false}}`, true},
		"misplaced field":      {`{kind: App, metadata: {name: rbac, uid: a}, scope: Granted}`, true},
		"edit that was undone": {`{kind: App, metadata: {name: rbac, uid: a, generation: 3}}`, true},
		"made anew":            {`{kind: App, metadata: {name: rbac, uid: b}}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			before := after(t, nil, App, Cached, rbac)
			next := after(t, before, App, Cached, test.next)
			if (next != nil) != test.loads || next != nil && (len(next.objects()) != 1 || next.objects()[0] == before.objects()[0]) {
				t.Errorf("got %v; want a load: %t, with one object that is new", next, test.loads)
			}
		})
	}
}

func TestUnreadKindIsNotAnEmptyOne(t *testing.T) {
	want := func(when string, want bool, got manifestSet) {
		t.Helper()
		if (got != nil) != want {
			t.Errorf("%s: got %v", when, got)
		}
	}
	want("before the first list", false, after(t, nil, App, Unread))
	want("after an empty list", true, after(t, nil, App, Cached))
	want("once the CRD is gone", false, after(t, after(t, nil, App, Cached, rbac), App, Absent))
	want("while it is read again", false, after(t, after(t, nil, App, Cached, rbac), App, Unread))
	want("with another project's CRD absent", true, after(t, nil, ClowdApp, Absent))
}

func TestUnconfirmedDeleteDropsNothing(t *testing.T) {
	const a, b = `{kind: CatalogPolicy, metadata: {name: a, uid: a}}`, `{kind: CatalogPolicy, metadata: {name: b, uid: b}}`
	first := after(t, nil, CatalogPolicy, Cached, a)
	added, replaced := after(t, first, CatalogPolicy, Cached, a, b), after(t, first, CatalogPolicy, Cached, b)
	for _, err := range []error{nil, errors.New("the API server is away")} {
		unconfirmed := func() (bool, error) { return false, err }
		if first.confirm(nil, unconfirmed) || replaced.confirm(first, unconfirmed) || !added.confirm(first, unconfirmed) {
			t.Errorf("with no CRD (%v), only a set that has lost no policy may be loaded", err)
		}
	}
	if !replaced.confirm(first, func() (bool, error) { return true, nil }) {
		t.Error("a deletion under a sound CRD was not loaded")
	}
}

func TestTenantCannotSupplyTheText(t *testing.T) {
	kept := compacted(t, App, object(t, `{kind: App, metadata: {name: rbac}, manifest: forged}`))
	if text := kept.Text; !strings.Contains(text, `"manifest":"forged"`) {
		t.Errorf("the reader would get %s", text)
	}
}

func TestKindIsInstalledOnlyWhileItsVersionIsServed(t *testing.T) {
	const established = `status: {conditions: [{type: Established, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`
	for fields, want := range map[string]bool{
		`spec: {versions: [{name: v1, served: true}]}, ` + established:                                                        true,
		`spec: {versions: [{name: v1, served: true}]}`:                                                                        false,
		`spec: {versions: [{name: v1, served: false}, {name: v2, served: true}]}, ` + established:                             false,
		`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {versions: [{name: v1, served: true}]}, ` + established: false,
	} {
		var crd apiextensionsv1.CustomResourceDefinition
		must(t, yaml.Unmarshal([]byte("{"+fields+"}"), &crd))
		if got := App.servedBy(crd); got != want {
			t.Errorf("%s: got %t", fields, got)
		}
	}
}

func TestAnyTextSurvivesTheReader(t *testing.T) {
	const text = "a\x00\x7f\u0085\u009f\u2028\ufeff\uffff <😀> \\ \" b"
	u := object(t, `{kind: App, metadata: {name: rbac, namespace: core}}`)
	must(t, unstructured.SetNestedField(u.Object, text, "spec", "description"))
	read := compacted(t, App, u).Text
	var set manifest.Set
	set.ReadObject("", read)
	if set.Errors != nil || len(set.Apps) != 1 {
		t.Fatalf("got %d apps, and the errors %v", len(set.Apps), set.Errors)
	}
	if got := set.Apps[0].Declared.Description; got != text {
		t.Errorf("got %q, want %q", got, text)
	}
}
