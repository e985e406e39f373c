//go:build durability && linux

package limits

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/harness"
)

func TestUnusableStoresAreRefusedAndLeftAsTheyAre(t *testing.T) {
	w := capped(t, memoryCap)
	path := filepath.Join(w.Dir, harness.DataDir, boltstore.FileName)
	refused := func(t *testing.T, want string) {
		t.Helper()
		before := checksums(w)
		measure(t, w, "serve", "--listen", "127.0.0.1:0", "--manifests", "apps", "--data-dir", harness.DataDir).wantRefusal(t, want)
		if diff := cmp.Diff(before, checksums(w)); diff != "" {
			t.Errorf("the data folder changed (-before +after):\n%s", diff)
		}
	}
	b := serve(t, w)
	c := b.Client("shop")
	c.Depend("first", c.Plan("search/api"), "")
	t.Run("a second broker", func(t *testing.T) { refused(t, "in use by another broker") })
	c.Depend("second", c.Plan("search/api"), "")
	b.Stop()

	good := readFile(t, path)
	const damaged = "the store is damaged"
	metaPages := 2 * os.Getpagesize()
	for _, tt := range []struct {
		name    string
		content []byte
		want    string
	}{
		{"a newer format", withFormat(t, path, "4"), "has format 4, and this build reads up to 3"},
		{"an altered record", bytes.ReplaceAll(good, []byte("search"), []byte("starch")), "fails its checksum"},
		{"cut short", good[:metaPages+100], damaged},
		{"overwritten pages", append(bytes.Clone(good[:metaPages]), bytes.Repeat([]byte{0xa5}, len(good)-metaPages)...), damaged},
		{"empty", nil, damaged},
		{"another kind of file", []byte(strings.Repeat("text\n", 10_000)), damaged},
	} {
		t.Run(tt.name, func(t *testing.T) {
			must(t, os.WriteFile(path, tt.content, 0o600))
			refused(t, tt.want)
		})
	}
}

func TestADeletedStoreTakesNoWritesAndCanBeSaved(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]string{"deleted": `rm "$0"`, "replaced": `cp "$0" copy && mv copy "$0"`} {
		t.Run(name, func(t *testing.T) {
			w := capped(t, memoryCap)
			b := serve(t, w)
			c, admin := b.Client("shop"), b.Admin()
			plan := c.Plan("search/api")
			c.Depend("before", plan, "")
			w.Must("sh", "-c", remove, filepath.Join(harness.DataDir, boltstore.FileName))

			c.Provision("after", plan, nil).Want(http.StatusServiceUnavailable)
			c.Deprovision("before", plan).Want(http.StatusServiceUnavailable)
			admin.Do(http.MethodPost, "/admin/v1/revocations", `{"user":"shop"}`).Want(http.StatusServiceUnavailable)
			b.Anonymous().Do(http.MethodGet, "/readyz", nil).Want(http.StatusServiceUnavailable)
			b.Await("the cause in the log", func() bool { return strings.Contains(b.Logs(), "the store takes no writes") })

			w.Run("backup", "saved", "--url", b.URL)
			b.Stop()
			w.Must("rm", "-f", filepath.Join(harness.DataDir, boltstore.FileName))
			w.Run("restore", "saved")
			serve(t, w).Client("shop").FetchBinding("before", "before")
		})
	}
}

func TestATruncatedStoreEndsTheBroker(t *testing.T) {
	t.Parallel()
	for _, left := range []int{0, 3 * os.Getpagesize()} {
		w := capped(t, memoryCap)
		b := serve(t, w)
		c := b.Client("shop")
		plan := c.Plan("search/api")
		c.Depend("before", plan, "")
		// The flood ends with a 503, or with the broker.
		f, ended := &flood{as: c, connections: 8, plan: &plan, path: instances}, make(chan error, 1)
		go func() { ended <- f.run(t.Context(), func(int) bool { return left > 0 }) }()
		b.Await("writes", func() bool { return left == 0 || f.done.Load() > 20 })
		must(t, os.Truncate(filepath.Join(w.Dir, harness.DataDir, boltstore.FileName), int64(left)))

		if status := b.Wait(); status != 1 {
			t.Errorf("cut to %d bytes: the exit status is %d", left, status)
		}
		wantRefusal(t, b.Logs()[max(0, len(b.Logs())-400):], "store.db: the store is damaged", 0)
		<-ended
	}
}

func checksums(w *harness.Workspace) string {
	return w.Must("find", harness.DataDir, "-type", "f", "-exec", "cksum", "{}", "+").Stdout
}

// withFormat changes the format of the store at path, and returns its bytes.
func withFormat(t *testing.T, path, format string) []byte {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte(format))
	}), db.Close()))
	return readFile(t, path)
}
