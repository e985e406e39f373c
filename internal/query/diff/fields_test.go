package diff

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/query"
)

// fullConfig sets every pointer and list, so that eachField reaches every field.
func fullConfig() *catalog.Config {
	ports := func(n int) *catalog.Ports {
		return &catalog.Ports{Port: n, TLSPort: n + 10, H2CPort: n + 20, H2CTLSPort: n + 30, APIPaths: []string{"/api/web/"}, Authenticated: new(false)}
	}
	return &catalog.Config{
		Environment: catalog.Environment{MetricsPath: "/m"},
		Apps: []catalog.App{{
			Name: "web", Namespace: "platform", Labels: map[string]string{"tier": "core"},
			Dependencies: []string{"rbac"}, OptionalDependencies: []string{"vault"},
			Deployments: []catalog.Deployment{{Name: "api", Public: ports(8000), Private: ports(9000)}},
			Routing: &catalog.Routing{
				Hostname: "web.example.com", Routes: []catalog.Route{{Path: "/api"}}, PublicRoutes: []catalog.Route{{Path: "/health"}},
			},
		}},
	}
}

// eachField calls visit with every field that has no fields of its own.
func eachField(path string, v reflect.Value, visit func(string, reflect.Value)) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			eachField(path+"."+v.Type().Field(i).Name, v.Field(i), visit)
		}
	case kind == reflect.Pointer && !v.IsNil():
		eachField(path, v.Elem(), visit)
	case kind == reflect.Slice && v.Len() > 0:
		eachField(path, v.Index(0), visit)
	default:
		visit(path, v)
	}
}

func alter(t *testing.T, v reflect.Value) {
	t.Helper()
	switch value := v.Addr().Interface().(type) {
	case *bool:
		*value = !*value
	case *int:
		*value++
	case *string:
		*value += "x"
	case *map[string]string:
		(*value)["more"] = ""
	case *catalog.Scope:
		*value = catalog.ScopeGranted
	default:
		t.Fatalf("set this %T in fullConfig, or alter it here", value)
	}
}

func TestEveryFieldIsCompared(t *testing.T) {
	skipped := []string{
		".Seed",                             // one flag gives both sides theirs
		".Apps.Origin.",                     // nothing is made from it
		".Apps.Remote",                      // the tests of moves have it
		".Apps.Routing.Deployment",          // no other is valid here
		".Apps.Deployments.Public.Protocol", // nor another on a gateway; Private has the same field
	}
	sideOf := func(t *testing.T, config *catalog.Config) Side {
		t.Helper()
		c, err := catalog.New(*config)
		if err != nil {
			t.Fatal(err)
		}
		return NewSide(query.Offline(c, filters.Policies{}, nil, ""), nil, nil)
	}
	eachField("", reflect.ValueOf(fullConfig()), func(field string, _ reflect.Value) {
		if slices.ContainsFunc(skipped, func(prefix string) bool { return strings.HasPrefix(field, prefix) }) {
			return
		}
		t.Run(field, func(t *testing.T) {
			altered := fullConfig()
			eachField("", reflect.ValueOf(altered), func(path string, v reflect.Value) {
				if path == field {
					alter(t, v)
				}
			})
			if report, err := Compare(sideOf(t, fullConfig()), sideOf(t, altered)); err != nil || report.Empty() {
				t.Errorf("diff does not see it: %v", err)
			}
		})
	})
}

func TestPathsThatOpenAreMarked(t *testing.T) {
	// In a list of routes, "+" is for a public one and "=" for an exact one.
	routed := func(routes string) []catalog.App {
		web := app("web", 80)
		web.Routing = &catalog.Routing{Hostname: "web.example.com", Unauthenticated: routes == "open"}
		for word := range strings.FieldsSeq(strings.TrimPrefix(routes, "open")) {
			list := &web.Routing.Routes
			if word[0] == '+' {
				list = &web.Routing.PublicRoutes
			}
			*list = append(*list, catalog.Route{Path: strings.TrimLeft(word, "+="), Exact: strings.Contains(word, "=")})
		}
		return []catalog.App{web}
	}
	for _, tt := range []struct{ from, to, want string }{
		{"+=/a", "+/a", "/a/…"},
		{"/b +=/a", "/b +/a/", "/a/…"},
		{"+/a", "+=/a", ""},
		{"=/a", "/a", ""},
		{"/a", "/a +/a", "/a /a/…"},
		{"/a/b /c +/a", "/c +/a", "/a/b /a/b/…"},
		{"/ab /c +/a", "/c +/a", ""},
		{"+/a", "+/a +/a/b", ""},
		{"", "open", "/ /…"},
		{"open", "+/a", ""},
	} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			report, err := Compare(side(t, routed(tt.from)), side(t, routed(tt.to)))
			if err != nil || len(report.Rendered) != 1 {
				t.Fatal(report, err)
			}
			var opened []string
			for _, c := range report.Rendered[0].Changes {
				if path, isPath := strings.CutPrefix(c.Key, "gateway path "); isPath && c.LosesAuthentication {
					opened = append(opened, path)
				}
			}
			if d := cmp.Diff(tt.want, strings.Join(opened, " ")); d != "" || report.LosesAuthentication != (tt.want != "") {
				t.Error(d, report)
			}
		})
	}
}
