//go:build durability && linux

package limits

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/harness"
)

func bundleApps() int { return size(30, 200) }

// bindBundle gives one bundle of many apps so many bindings.
func bindBundle(t *testing.T, b broker, count int) {
	t.Helper()
	b.Write("apps/more.yaml", numbered(bundleApps(), strings.Replace(app, "search", "app-@", 1)+"---\n"))
	c := b.Client("shop")
	b.Await("the apps", func() bool { return len(c.Catalog()) > bundleApps() })
	var names []string
	for _, offering := range c.Catalog() {
		if strings.HasPrefix(offering.Name, "app-") {
			names = append(names, offering.Name)
		}
	}
	plan := c.Plan(harness.Bundle + "/default")
	c.Provision("bundle", plan, map[string]any{"consumer": "cart", "dependencies": names}).Want(http.StatusCreated)
	path := func(i int) string { return harness.BindingPath("bundle", fmt.Sprint(i)) }
	must(t, (&flood{as: c, connections: 16, plan: &plan, path: path}).run(t.Context(), times(count)))
}

// askEverything makes every binding stale, and reads them all in each way there is.
func askEverything(t *testing.T, b broker, count int) {
	t.Helper()
	loads := func() int { return strings.Count(b.Logs(), `"catalog loaded"`) }
	admin, before := b.Admin(), loads()
	b.Write("apps/more.yaml", numbered(bundleApps(), strings.NewReplacer("search", "app-@", "8080", "8081").Replace(app)+"---\n"))
	// Not by the metrics: after a long count, they would rest before they saw the change.
	b.Await("the new ports", func() bool { return loads() > before })
	want := fmt.Sprintf("\ndepbroker_stale_bindings %d\n", count)
	b.Await("the count of stale bindings", func() bool {
		return strings.Contains(string(b.Anonymous().Do(http.MethodGet, "/metrics", nil).Body), want)
	})
	for _, path := range []string{"/admin/v1/stale?limit=1000", "/admin/v1/instances", "/admin/v1/graph", "/console/", "/console/bindings?app=absent"} {
		admin.Do(http.MethodGet, path, nil).Want(http.StatusOK)
	}
	wantRefusal(t, b.Run("backup", "backup", "--url", b.URL).Stdout, fmt.Sprintf("1 instance, %d bindings", count), 0)
	if got := fileSize(t, b.Dir, "backup"); got > int64(100*kib+count*kib/4) {
		t.Errorf("the backup has %d bytes", got)
	}
}

func fileSize(t *testing.T, path ...string) int64 {
	t.Helper()
	info, err := os.Stat(filepath.Join(path...))
	must(t, err)
	return info.Size()
}

func TestALargeBundleWithManyBindingsCostsLittle(t *testing.T) {
	t.Parallel()
	count := size(40, 6000)
	onEachStore(t, func(t *testing.T, b broker) {
		bindBundle(t, b, count)
		askEverything(t, b, count)
	})
}

// The release stored each binding's credentials in full.
func TestTheReleasesLargeStoreOpensWhole(t *testing.T) {
	fullFormOnly(t)
	const count = 6000
	w := capped(t, memoryCap)
	current := w.Binary
	wrap(t, w, fmt.Sprintf(`[ "$1" != serve ] || echo $$ >pid; exec %q "$@"`, harness.ReleasedBinary(t, harness.FirstRelease)))
	b := serve(t, w)
	bindBundle(t, b, count)
	b.Stop()
	t.Logf("the store has %d MiB", fileSize(t, w.Dir, harness.DataDir, boltstore.FileName)/mib)

	w.Binary = current
	b = serve(t, w)
	askEverything(t, b, count)
	c := b.Client("shop")
	plan := c.Plan(harness.Bundle + "/default")
	c.Bind("bundle", "more", plan, nil).Want(http.StatusBadRequest)
	c.Bind("bundle", "0", plan, nil).Want(http.StatusOK)
	c.Deprovision("bundle", plan).Want(http.StatusOK)
}
