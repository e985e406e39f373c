package lifecycle_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

// appsLogged gives the apps of each line in the log.
func (f *fixture) appsLogged() (lines [][]string) {
	for text := range strings.Lines(f.log.String()) {
		var line struct{ Apps []string }
		f.must(json.Unmarshal([]byte(text), &line))
		lines = append(lines, line.Apps)
	}
	return lines
}

func TestRedeliveryNamesEveryAppInLinesOfBoundedSize(t *testing.T) {
	var apps []catalog.App
	var names []string
	for i := range 150 {
		names = append(names, fmt.Sprintf("app-%03d", i))
		apps = append(apps, app(names[i]))
	}
	f := open(t, append(apps, checkout(names...))...)
	f.expect(created, provision, cartBundle)
	f.expect(created, bind, binding.of(bundle))
	f.load(append(apps, checkout(names...), app("audit")))
	f.expect(unchanged, redeliver, binding.of(bundle).in("shop"), "audit-api")
	f.equal([][]string{names[:100], append(names[100:], "audit")}, f.appsLogged())
}

func TestDependencysDeliveryNamesItsApps(t *testing.T) {
	f := open(t, app("rbac"), app("audit"), checkout("rbac"))
	d := lifecycle.Declaration{Namespace: "shop", Name: "all", DependencySpec: v1.DependencySpec{App: catalog.BundleName, Consumer: "checkout"}}
	_, err := f.rules.Declare(t.Context(), d, nil)
	f.must(err)
	f.equal([][]string{{"audit", "rbac"}}, f.appsLogged())
}
