//go:build durability && linux

package crash

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// strace kills the broker in its first commit, the migration: before it writes its
// pages, and after. TestUpgradeFromTheRelease does the same for PostgreSQL.
func TestAKillDuringTheMigrationLosesNothing(t *testing.T) {
	t.Parallel()
	strace, released := need.Program(t, "strace"), harness.ReleasedBinary(t, harness.FirstRelease)
	for _, call := range []string{"pwrite64", "fdatasync"} {
		t.Run(call, func(t *testing.T) {
			w := harness.New(t)
			current := w.Binary
			w.Binary = released
			b := w.Serve("--example")
			c := b.Client("shop")
			want := c.Depend("kept", c.Plan("rbac/service"), "")
			b.Stop()

			w.Binary = current
			killed := w.StartOther(strace, "-f", "-o", "trace", "-P", filepath.Join(w.Dir, harness.DataDir, "store.db"), "-e", "inject="+call+":signal=KILL",
				current, "serve", "--example", "--listen", "127.0.0.1:0", "--data-dir", harness.DataDir)
			if killed.Wait() != -1 || strings.Contains(killed.Logs(), "key loaded") {
				t.Fatalf("the broker was not killed in time: %s", killed.Logs())
			}
			if got := w.Serve("--example").Client("shop").FetchBinding("kept", "kept"); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
