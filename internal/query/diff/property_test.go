package diff

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/store"
)

// TestMain makes every run try the same cases, unless -rapid.seed asks for others.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"seed": cmp.Or(os.Getenv("RAPID_SEED"), "1"), "checks": "400", "nofailfile": "true"} {
		if err := flag.Set("rapid."+name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

var (
	appNames    = []string{"rbac", "vault", "web"}
	anyLabel    = rapid.StringMatching(`[abc]([abc-]{0,4}[abc])?`)
	anyPattern  = rapid.StringMatching(`[ab*?][ab*?-]{0,3}`)
	anyEntries  = rapid.SliceOfN(rapid.SampledFrom(someEntries), 0, 2)
	someEntries = []filters.Entry{
		{Pattern: "*"}, {Pattern: "rbac"}, {Pattern: "vault"}, {Pattern: "web/api"}, {Pattern: "*/*.private"}, {Pattern: catalog.BundleName},
		{Labels: "tier=core"}, {ServiceClass: []string{"spec.externalName in (web, vault)"}}, {ServicePlan: []string{"spec.externalName=api"}},
	}
)

func drawPolicy(t *rapid.T) filters.Policy {
	p := filters.Policy{Blacklist: anyEntries.Draw(t, "blacklist")}
	if rapid.IntRange(0, 2).Draw(t, "has whitelist") == 2 {
		p.Whitelist = append([]filters.Entry{}, anyEntries.Draw(t, "whitelist")...)
	}
	if rapid.IntRange(0, 4).Draw(t, "cluster-wide") < 4 {
		p.Namespaces, p.Grant = rapid.SliceOfN(anyPattern, 1, 2).Draw(t, "namespaces"), anyEntries.Draw(t, "grant")
		if p.NamespaceSelector = anySelector.Draw(t, "selector"); p.NamespaceSelector != nil && rapid.Bool().Draw(t, "selector alone") {
			p.Namespaces = nil
		}
	}
	return p
}

var (
	knownNames  = []string{"a", "ab", "b", "ba", "c"}
	anyLabels   = rapid.MapOf(rapid.SampledFrom(knownNames), rapid.SampledFrom([]map[string]string{nil, {"team": "x"}, {"team": "y"}, {"team": "x", "prod": ""}}))
	anySelector = rapid.SampledFrom([]*metav1.LabelSelector{
		nil, nil, {MatchLabels: map[string]string{"team": "x"}}, {MatchLabels: map[string]string{"team": "y"}},
		{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "prod", Operator: "DoesNotExist"}}},
	})
)

// relabel makes, relabels and deletes some namespaces between two sides.
func relabel(t *rapid.T, from, to Side) {
	before, after := anyLabels.Draw(t, "labels"), map[string]map[string]string{}
	maps.Copy(after, before)
	maps.Copy(after, anyLabels.Draw(t, "relabelled"))
	delete(after, anyLabel.Draw(t, "deleted"))
	from.snapshot.Policies = from.snapshot.Policies.WithNamespaces(filters.Namespaces{Labels: before})
	to.snapshot.Policies = to.snapshot.Policies.WithNamespaces(filters.Namespaces{Labels: after})
}

func isKnown(namespace string, sides ...Side) bool {
	return slices.ContainsFunc(sides, func(s Side) bool {
		_, known := s.snapshot.Policies.Namespaces().Labels[namespace]
		return known
	})
}

// drawApp may give a name a local half, a remote one and a private copy.
func drawApp(t *rapid.T, name string) (apps []catalog.App) {
	shared := app(name, rapid.IntRange(80, 81).Draw(t, "port"))
	shared.Scope = rapid.SampledFrom([]catalog.Scope{catalog.ScopeCluster, catalog.ScopeGranted}).Draw(t, "scope")
	shared.Labels = map[string]string{"tier": rapid.SampledFrom([]string{"core", "edge"}).Draw(t, "tier")}
	shared.Deployments[0].Private = &catalog.Ports{Port: 10000}
	if !rapid.Bool().Draw(t, "absent") {
		apps = append(apps, shared)
	}
	if rapid.Bool().Draw(t, "remote") {
		half := remote(name, rapid.SliceOfN(rapid.StringMatching(`([ab*]{1,2}/)?[ab*?]{1,2}`), 0, 2).Draw(t, "serves")...)
		half.Scope = shared.Scope
		apps = append(apps, half)
	}
	if rapid.Bool().Draw(t, "private") {
		apps = append(apps, private(name, rapid.SampledFrom([]string{"a", "ab"}).Draw(t, "owner")))
	}
	return apps
}

// drawSides has most in common between the two, as a pull request does.
func drawSides(t *rapid.T) (from, to Side) {
	var apps [2][]catalog.App
	for _, name := range appNames {
		drawn := drawApp(t, name)
		apps[0] = append(apps[0], drawn...)
		if rapid.IntRange(0, 3).Draw(t, "edited") == 3 {
			drawn = drawApp(t, name)
		}
		apps[1] = append(apps[1], drawn...)
	}
	policies := rapid.SliceOfN(rapid.Custom(drawPolicy), 0, 2)
	kept := policies.Draw(t, "kept")
	from, to = side(t, apps[0], slices.Concat(kept, policies.Draw(t, "removed"))...), side(t, apps[1], slices.Concat(policies.Draw(t, "added"), kept)...)
	relabel(t, from, to)
	return from, to
}

func listed(view filters.View) (plans []string) {
	for p := range view.Plans() {
		plans = append(plans, p.String())
	}
	return plans
}

func without(all, some []string) []string {
	return union(slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) }))
}

func covered(name string, known, nameless bool, terms []Term) bool {
	return name == "" && nameless || name != "" && slices.ContainsFunc(terms, func(t Term) bool { return t.covers(name) && (!t.Unknown || !known) })
}

// said lists the plans that sections give for a consumer.
func said(sections []Section, who catalog.Consumer, known, withSharedURL bool) (plans []string) {
	for _, s := range sections {
		for _, p := range s.Plans {
			if covered(who.Namespace, known, s.Shared, s.Namespaces) && (withSharedURL || !p.SharedURL) &&
				(p.Consumers == nil || covered(who.Name, false, p.Consumers.Unnamed, p.Consumers.Named)) {
				plans = append(plans, p.App+"/"+p.Plan)
			}
		}
	}
	return union(plans)
}

func moved(before, after filters.View, who catalog.Consumer) (plans []string) {
	for p := range before.Plans() {
		if p.Offering.IsBundle() {
			continue
		}
		in := &store.Instance{Namespace: who.Namespace, App: p.Offering.Name, Plan: p.Name}
		in.Parameters.Consumer = who.Name
		was := (&lifecycle.Snapshot{}).Uses(before, in, nil, nil)[0].Endpoint // none, where the consumer's side lacks the plan
		is := (&lifecycle.Snapshot{}).Uses(after, in, nil, nil)[0].Endpoint
		if slices.Contains(listed(after), p.String()) && was.URI() != is.URI() {
			plans = append(plans, p.String())
		}
	}
	return plans
}

func TestReportAgreesWithAskingEachNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to := drawSides(t)
		checkReport(t, from, to)
	})
}

func TestReportAgreesWithAskingEachNamespaceWhenOnlyLabelsChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, _ := drawSides(t)
		to := NewSide(new(*from.snapshot), nil, nil)
		relabel(t, from, to)
		checkReport(t, from, to)
	})
}

func checkReport(t *rapid.T, from, to Side) {
	report, err := Compare(from, to)
	if err != nil {
		t.Fatal(err)
	}
	for _, namespace := range append(rapid.SliceOfN(anyLabel, 30, 30).Draw(t, "namespaces"), append(knownNames, "")...) {
		known := isKnown(namespace, from, to)
		who := catalog.Consumer{Namespace: namespace, Name: rapid.OneOf(rapid.Just(""), anyLabel).Draw(t, "consumer")}
		before, after := from.snapshot.View(namespace, namespace), to.snapshot.View(namespace, namespace)
		gainedOnShared := without(listed(to.snapshot.View("", namespace)), listed(from.snapshot.View("", namespace)))
		for _, check := range []struct {
			what      string
			want, got []string
		}{
			{"exposed", without(listed(after), listed(before)), said(report.Exposed, who, known, false)},
			{"withdrawn", without(listed(before), listed(after)), said(report.Withdrawn, who, known, false)},
			{"moves missed", nil, without(moved(before, after, who), said(report.Changed, who, known, false))},
			{"missed on /", nil, without(gainedOnShared, union(listed(before), said(report.Exposed, who, known, true)))},
		} {
			if !slices.Equal(check.want, check.got) {
				t.Fatalf("%s for %+v (-want +got):\n%s\n%s", check.what, who, gocmp.Diff(check.want, check.got), report)
			}
		}
	}
}

func TestAudienceAgreesWithAskingEachNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, _ := drawSides(t)
		audience, _ := AudienceOf(s, "rbac", "") // none, if there is no such app
		for _, namespace := range append(rapid.SliceOfN(anyLabel, 10, 10).Draw(t, "namespaces"), append(knownNames, "")...) {
			var want, got []string
			view := s.snapshot.View(namespace, namespace)
			for p := range view.Plans() {
				if p.Offering.Name == "rbac" {
					want = append(want, p.Name+": "+view.Decide(p).Reason())
				}
			}
			for _, v := range audience {
				if covered(namespace, isKnown(namespace, s), v.Shared, v.Namespaces) {
					got = append(got, v.Plan+": "+v.Reason)
				}
			}
			if d := gocmp.Diff(union(want), union(got)); d != "" {
				t.Fatalf("for %q (-want +got):\n%s\n%s", namespace, d, audience)
			}
		}
	})
}

func TestEveryLabelIsInAClass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		patterns := union(rapid.SliceOfN(rapid.StringMatching(`[ab*?-]{1,6}`), 0, 5).Draw(t, "patterns"))
		classes, err := newPartition(patterns)
		if err != nil {
			t.Fatal(err)
		}
		matched := func(name string) []string {
			return slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !names.Match(p, name) })
		}
		known := map[string]bool{}
		for _, c := range classes[1:] {
			if !names.IsLabel(c.example) || !slices.Equal(c.patterns, matched(c.example)) {
				t.Fatalf("%q does not stand for %q", c.example, c.patterns)
			}
			known[fmt.Sprint(c.patterns)] = true
		}
		for _, name := range rapid.SliceOfN(anyLabel, 50, 50).Draw(t, "names") {
			if !known[fmt.Sprint(matched(name))] {
				t.Fatalf("%q is in none of %v", name, classes)
			}
		}
	})
}
