package broker_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

func TestEveryObjectIsListedAgainEachDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, app("rbac"))
		f.load([]catalog.App{app("rbac")})
		time.Sleep(25 * time.Hour)
		synctest.Wait()
		f.equal(2, strings.Count(f.log.String(), `"result":"listed","object":"App platform/rbac"`))
		f.equal(2, strings.Count(f.log.String(), `"object":`))
	})
}

func TestRedeliveryNamesEveryAppInLinesOfBoundedSize(t *testing.T) {
	var apps []catalog.App
	var names []string
	for i := range 150 {
		names = append(names, fmt.Sprintf("app-%03d", i))
		apps = append(apps, app(names[i]))
	}
	f := open(t, append(apps, checkout(names...))...)
	f.expect(201, "PUT", instance, f.body(bundle, asCheckout))
	f.expect(201, "PUT", binding, f.body(bundle))
	f.load(append(apps, checkout(names...), app("audit")))
	f.log.Reset()
	f.redeliver()

	var parts [][]string
	for text := range strings.Lines(f.log.String()) {
		var line struct{ Apps []string }
		f.must(json.Unmarshal([]byte(text), &line))
		parts = append(parts, line.Apps)
	}
	f.equal([][]string{names[:100], append(names[100:], "audit")}, parts)
}

func TestDependencysDeliveryNamesItsApps(t *testing.T) {
	f := open(t, app("rbac"), app("audit"), checkout("rbac"))
	d := lifecycle.Declaration{Namespace: "shop", Name: "all", DependencySpec: v1.DependencySpec{App: catalog.BundleName, Consumer: "checkout"}}
	f.log.Reset()
	_, err := f.broker.Rules().Declare(f.Context(), d, nil)
	f.must(err)
	var line struct{ Apps []string }
	f.must(json.Unmarshal(f.log.Bytes(), &line))
	f.equal([]string{"audit", "rbac"}, line.Apps)
}

func TestNamesInPlaceOfIDsAreRefusedAlike(t *testing.T) {
	f := open(t)
	const byName = `{"service_id":"vault","plan_id":"api","context":{}}`
	f.load([]catalog.App{app("rbac")})
	absent := f.expect(400, "PUT", instance, byName)
	f.load([]catalog.App{app("rbac"), app("vault")}, blacklist("shop", "vault"))
	f.equal(absent, f.expect(400, "PUT", instance, byName))
	f.load([]catalog.App{app("vault")})
	f.equal(absent, f.expect(400, "PUT", instance, byName))
}
