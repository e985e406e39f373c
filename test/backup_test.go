package test

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/backup"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

type contents struct {
	Seed        string
	Revocations map[string]time.Time
	Records     []store.Record
}

// asReleased has the credentials in full, and leaves out the sides, which an upgrade adds while
// the broker serves. TestUpgradeFromEachRelease checks those.
func (c contents) asReleased(t *testing.T) contents {
	t.Helper()
	shared := store.Shared{}
	c.Records = slices.Clone(c.Records)
	for i, r := range c.Records {
		c.Records[i].Bindings = slices.Clone(r.Bindings)
		for j, b := range r.Bindings {
			whole := b.Value.Split(func(digest string, d store.Delivery) bool {
				shared[store.SharedKey(r.Value.Namespace, digest)] = d
				return false
			})
			must(t, "find shared credentials", shared.Join(r.Value.Namespace, whole))
			if whole.Delivered.Apps = nil; whole.Underway != nil {
				whole.Underway.Apps = nil
			}
			c.Records[i].Bindings[j].Value = whole
		}
	}
	return c
}

// backUp runs the command, and returns what the file holds.
func backUp(t *testing.T, b *harness.Broker, file string) contents {
	t.Helper()
	b.Run("backup", file, "--url", b.URL)
	dump, err := backup.Read(strings.NewReader(fileText(t, b.Dir, file)))
	must(t, "read the backup", err)
	c := contents{Seed: dump.Seed, Revocations: dump.Revocations}
	for r, err := range dump.Records {
		must(t, "read the backup", err)
		c.Records = append(c.Records, r)
	}
	return c
}

func TestBackupGoesFromBboltToPostgreSQLAndBack(t *testing.T) {
	t.Parallel()
	w, url := harness.New(t), pgtest.Start(t).NewDatabase()
	w.Write("0", fileText(t, formatsDir, "backup-1.jsonl"))
	for i, place := range []string{"--data-dir=first", "--database-url=" + url, "--data-dir=second"} {
		from, to := strconv.Itoa(i), strconv.Itoa(i+1)
		mentions(t, "restore", w.Run("restore", from, place).Stdout, "3 instances, 2 bindings and 1 revocation,", "--id-seed east")
		again := w.Exec(w.Binary, "restore", from, place)
		same(t, "a second restore's exit status", 1, again.Status)
		mentions(t, "a second restore", again.Stderr, "not empty")

		b := w.Serve("--example", "--id-seed", kept.Seed, "--key-file", harness.DataDir+"/key", "--replace-key", "key-unknown", place)
		same(t, place, kept, backUp(t, b, to).asReleased(t))
		b.Stop()
	}
}

// One writer makes instances 0, 1, 2 and so on, so any one moment has no gap.
func TestBackupUnderWritesIsOfOneMoment(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"bbolt", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			w, flags := harness.New(t), []string{"--manifests", "manifests"}
			w.Write(appsFile, audit)
			if kind == "postgres" {
				flags = append(flags, "--database-url", pgtest.Start(t).NewDatabase())
			}
			b := w.Serve(flags...)
			shop := b.Client("shop")
			plan := shop.Plan("audit/api")

			var acknowledged atomic.Int64
			var writer sync.WaitGroup
			ctx, stop := context.WithCancel(t.Context())
			defer writer.Wait()
			defer stop()
			writer.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					shop.Provision(strconv.Itoa(i), plan, nil).Want(http.StatusCreated)
					acknowledged.Add(1)
				}
			})
			for _, least := range []int64{10, 600} { // the second is more than one page of a scan
				harness.Eventually(t, "writes", func() bool { return acknowledged.Load() >= least })
				before := int(acknowledged.Load())
				var ids []int
				for _, r := range backUp(t, b, "now").Records {
					id, err := strconv.Atoi(r.Instance)
					must(t, "read an id", err)
					ids = append(ids, id)
				}
				if slices.Sort(ids); len(ids) < before || ids[len(ids)-1] != len(ids)-1 || len(slices.Compact(ids)) != len(ids) {
					t.Errorf("%d were acknowledged before the backup, which holds %v", before, ids)
				}
			}
		})
	}
}
