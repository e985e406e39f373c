package kube

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// appShelf gives the Apps of a mirror in which the other kinds have been read.
func appShelf() shelf {
	m := newMirror()
	for _, k := range kinds[1:] {
		m.replace(k, nil)
	}
	return shelf{m, kinds[0], func() error { return nil }}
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
			s := appShelf()
			must(t, s.Replace([]any{object(t, rbac)}, ""))
			before, _ := s.mirror.objects()
			must(t, s.Replace([]any{object(t, test.next)}, ""))
			woke := len(s.mirror.changed) > 0
			after, _ := s.mirror.objects()
			if len(after) != 1 || woke != test.loads || (after[0] != before[0]) != test.loads {
				t.Errorf("woke: %t, with %v; want %t, and one object that is new only then", woke, after, test.loads)
			}
		})
	}
}

func TestUnreadKindIsNotAnEmptyOne(t *testing.T) {
	s := appShelf()
	want := func(when string, want bool) {
		t.Helper()
		if _, got := s.mirror.objects(); got != want {
			t.Errorf("%s: complete is %t", when, got)
		}
	}
	want("before the first list", false)
	must(t, s.Replace(nil, ""))
	want("after an empty list", true)
	s.mirror.doubt(s.kind)
	want("once the CRD is gone", false)
}

func TestUnconfirmedDeleteDropsNothing(t *testing.T) {
	s := appShelf()
	must(t, s.Replace([]any{object(t, rbac)}, ""))
	s.confirm = func() error { return errNoCRD }
	for _, err := range []error{s.Delete(object(t, rbac)), s.Replace(nil, "")} {
		if objects, _ := s.mirror.objects(); !errors.Is(err, errNoCRD) || len(objects) != 1 {
			t.Errorf("got %v, %v; want the object kept", objects, err)
		}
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
		if got := kinds[0].servedBy(object(t, "{kind: CustomResourceDefinition, "+fields+"}")); got != want {
			t.Errorf("%s: got %t", fields, got)
		}
	}
}

func TestAnyTextSurvivesTheReader(t *testing.T) {
	const text = "a\x00\x7f\u0085\u009f\u2028\ufeff\uffff <😀> \\ \" b"
	u := object(t, `{kind: App, metadata: {name: rbac, namespace: core}}`)
	must(t, unstructured.SetNestedField(u.Object, text, "spec", "description"))
	v, err := kinds[0].version(u)
	must(t, err)
	var set manifest.Set
	set.ReadObject("", v.json)
	if set.Errors != nil || len(set.Apps) != 1 {
		t.Fatalf("got %d apps, and the errors %v", len(set.Apps), set.Errors)
	}
	var read struct{ Spec struct{ Description string } }
	if must(t, yaml.Unmarshal(v.json, &read)); read.Spec.Description != text {
		t.Errorf("got %q, want %q", read.Spec.Description, text)
	}
}
