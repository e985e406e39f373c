package diff

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/query"
)

func app(name string, port int) catalog.App {
	return catalog.App{Name: name, Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{Port: port}}}}
}

func remote(name string, serves ...string) catalog.App {
	a := app(name, 80)
	a.Remote, a.Deployments[0].Hostname = &catalog.Remote{Serves: serves}, name+".example.com"
	return a
}

func private(name, namespace string) catalog.App {
	a := app(name, 80)
	a.Namespace, a.Scope = namespace, catalog.ScopeNamespace
	return a
}

func side(t rapid.TB, apps []catalog.App, policies ...filters.Policy) Side {
	t.Helper()
	c, err := catalog.New(catalog.Config{Apps: apps})
	parsed, errPolicies := filters.New(policies...)
	if err := errors.Join(err, errPolicies); err != nil {
		t.Fatal(err)
	}
	return NewSide(query.Offline(c, parsed, nil, ""), nil, nil)
}

func TestAudienceIsExactAndShort(t *testing.T) {
	rbac := []filters.Entry{{Pattern: "rbac"}}
	hide := func(namespaces ...string) filters.Policy {
		return filters.Policy{Namespaces: namespaces, Blacklist: rbac}
	}
	grant := func(namespaces ...string) filters.Policy { return filters.Policy{Namespaces: namespaces, Grant: rbac} }
	type policies = []filters.Policy
	for want, tt := range map[string]struct{ from, to policies }{
		"the shared catalog; and every namespace":             {policies{hide(), {Namespaces: []string{"sre-*", "a"}}}, nil},
		"the shared catalog; and every namespace except dev*": {policies{hide(), hide("dev*")}, policies{hide("dev*")}},
		"every namespace":       {policies{hide()}, policies{hide(), grant("*")}},
		"namespaces pay, sre-*": {policies{hide()}, policies{hide(), grant("SRE-*", "sre-eu-*", "sre-1", "pay")}},
		"namespace a":           {policies{hide()}, policies{hide(), grant("a", "*-")}},
		"every namespace that matches sre-* except *-prod, sre-x": {policies{hide()}, policies{hide(), grant("sre-*"), hide("*-prod", "sre-x")}},
		"every namespace that matches *-prod and sre-*":           {policies{hide(), grant("sre-*"), hide("*-prod")}, policies{hide(), grant("sre-*")}},
	} {
		t.Run(want, func(t *testing.T) {
			apps := []catalog.App{app("rbac", 80), app("web", 80)}
			report, err := Compare(side(t, apps, tt.from...), side(t, apps, tt.to...))
			if err != nil {
				t.Fatal(err)
			}
			full := "Plans: 1 newly exposed, 0 withdrawn, 0 changed.\n\nNewly exposed\n  For " + want + ":\n    + rbac/api at http://rbac-api.platform.svc:80\n"
			if d := cmp.Diff(full, report.String()); d != "" {
				t.Error(d)
			}
		})
	}
}

func TestTooManyOverlapsAreRefused(t *testing.T) {
	var patterns []string
	for letter := 'a'; letter <= 'z'; letter++ {
		patterns = append(patterns, fmt.Sprintf("*%c*", letter))
	}
	if _, err := newPartition(patterns); !errors.Is(err, names.ErrTooManyOverlaps) {
		t.Errorf("got %v", err)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for name, want := range map[string][2]string{
		"@all <b>|[x](y)":  {"@all <b>|[x](y)", "`@all <b>|[x](y)`"},
		"`a`` @all":        {"`a`` @all", "``` `a`` @all ```"},
		"a\n# \"b\"\x1b[m": {`"a\n# \"b\"\x1b[m"`, "`" + `"a\n# \"b\"\x1b[m"` + "`"},
	} {
		r := Report{Hits: []Hit{{Effect: Gone, Who: query.Who{Namespace: name, Consumer: name, InstanceID: name}, BindingID: name, Reason: name}}}
		for i, got := range []string{r.String(), r.Markdown()} {
			if strings.Count(got, want[i]) != 5 {
				t.Errorf("want %s five times in:\n%s", want[i], got)
			}
		}
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	got := Report{Exposed: []Section{{Shared: true, Plans: slices.Repeat([]Plan{{App: "rbac", Plan: "api"}}, 10000)}}}.Markdown()
	notice := fmt.Sprintf("`\n\n**%d more lines", 10000-strings.Count(got, "rbac/api"))
	if len(got) > maxComment || !strings.Contains(got, notice) {
		t.Errorf("%d bytes, ending in %q", len(got), got[len(got)-200:])
	}
}

// BenchmarkCompare has 10,000 apps and 1,000 policies, and changes one of each.
func BenchmarkCompare(b *testing.B) {
	var apps []catalog.App
	for i := range 10000 {
		apps = append(apps, app(fmt.Sprint("app-", i), 80))
	}
	policies := []filters.Policy{{Namespaces: []string{"*-prod"}, Blacklist: []filters.Entry{{Pattern: "app-1"}}}}
	for i := range 999 {
		policies = append(policies, filters.Policy{
			Namespaces: []string{fmt.Sprint("team-", i), fmt.Sprint("team-", i, "-*")}, Whitelist: []filters.Entry{{Pattern: fmt.Sprint("app-", i, "*")}},
		})
	}
	from, to := side(b, apps, policies...), side(b, append(apps[1:], app("app-0", 81)), policies[1:]...)
	for b.Loop() {
		if report, err := Compare(from, to); err != nil || len(report.Exposed) != 1 || len(report.Changed) != 1 {
			b.Fatal(report, err)
		}
	}
}
