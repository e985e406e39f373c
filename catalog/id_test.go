package catalog_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
)

// Platforms store these ids, so no release may change them. The values come
// from Python's uuid.uuid5, nested: NAMESPACE_URL, seed, app, plan.
func TestIDsStandForNamesAlone(t *testing.T) {
	byDefault := []string{"9feded89-2123-53e8-bd6e-e3c7a92762de", "9b3c8e53-ea4c-5bc5-bcbb-01bfbaf05d75"}
	rbac := local("rbac", "service")
	tests := []struct {
		name, seed string
		apps       []catalog.App
		want       []string
	}{
		{"alone", "", []catalog.App{rbac}, byDefault},
		{"the default seed, spelt out", "depbroker", []catalog.App{rbac}, byDefault},
		{"among others", "", []catalog.App{local("audit", "api"), local("rbac", "admin", "service")}, byDefault},
		{"moving", "", []catalog.App{remote("rbac", "service"), rbac}, byDefault},
		{"moved", "", []catalog.App{remote("rbac", "service")}, byDefault},
		{"a private copy", "", []catalog.App{rbac, placed(rbac, "ann", catalog.ScopeNamespace)}, byDefault},
		{"another seed", "other", []catalog.App{rbac}, []string{"b2bcb494-589b-5dba-b318-03f78592bdbf", "d8297e2b-e1be-5808-9599-79a1f230d301"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			c, err := catalog.New(catalog.Config{Apps: tt.apps, Seed: tt.seed})
			if err != nil {
				t.Fatal(err)
			}
			o := c.Offering("ann", "rbac")
			plan, listed := o.Plan("service")
			if diff := cmp.Diff(tt.want, []string{o.ID, plan.ID}); !listed || diff != "" {
				t.Errorf("listed = %t; ids (-want +got):\n%s", listed, diff)
			}
			if got := c.Name(o.ID); got != "rbac" {
				t.Errorf("Name(%s) = %q, want rbac", o.ID, got)
			}
		})
	}
}

func TestIDsOutliveTheirApp(t *testing.T) {
	c := build(t)
	want := []string{"9feded89-2123-53e8-bd6e-e3c7a92762de", "f0c8d4f9-423b-5bfe-bcca-500b013229b1", ""}
	got := []string{c.OfferingID("rbac"), c.PlanID("rbac", "service.private"), c.Name(want[0])}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("offering id, plan id and name (-want +got):\n%s", diff)
	}
}

func TestIDsOfSimilarNamesDiffer(t *testing.T) {
	c := build(t, local("a-b", "c"), local("a", "b-c", "bc", "b", "a"), local("ab", "c"), local("b", "a"), local("a-b-c", "c"))
	seen := map[string]string{}
	claim := func(id, name string) {
		if other, taken := seen[id]; taken {
			t.Errorf("%s and %s share the id %s", other, name, id)
		}
		seen[id] = name
	}
	for _, o := range c.Offerings() {
		claim(o.ID, o.Name)
		for _, p := range o.Plans {
			claim(p.ID, p.String())
		}
	}
	if len(seen) != 13 {
		t.Errorf("%d ids, want 5 offerings and 8 plans", len(seen))
	}
}
