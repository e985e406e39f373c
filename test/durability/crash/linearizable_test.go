//go:build durability && unix

package crash

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
	"github.com/depbroker/depbroker/test/pgtest"
)

func TestHistoriesAreLinearizable(t *testing.T) {
	t.Run("bbolt, killed", func(t *testing.T) {
		f := newFleet(t, harness.New(t), "", 1)
		f.checkRounds(rounds(60, 2), func(int) { f.killAndRestart(0) })
	})
	t.Run("three replicas, killed, and PostgreSQL crashed", func(t *testing.T) {
		server := pgtest.Start(t)
		f := newFleet(t, harness.New(t), server.NewDatabase(), 3)
		f.checkRounds(rounds(40, 2), func(round int) {
			if round%4 != 1 {
				f.killAndRestart(f.kills % len(f.brokers))
				return
			}
			server.Crash()
			server.Resume()
			f.databaseCrashes++
		})
	})
}

func (f *fleet) checkRounds(total int, fault func(round int)) {
	start := time.Now()
	var answered, unanswered int
	for round := range total {
		for id, history := range f.record(round, func() { fault(round) }) {
			if verdict := check(history); verdict != porcupine.Ok {
				f.t.Fatalf("the history of %s is %s:\n%s", id, verdict, describe(history))
			}
			for _, o := range history {
				if o.Output == nil {
					unanswered++
				} else {
					answered++
				}
			}
		}
	}
	f.t.Logf("%d rounds in %s, all linearizable: %d operations answered and %d writes of unknown outcome; %d kills and restarts of a broker, %d of the database",
		total, time.Since(start).Round(time.Second), answered, unanswered, f.kills, f.databaseCrashes)
}

func TestTheCheckCatchesAStoreWithoutLocks(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a second binary")
	}
	database := pgtest.Start(t).NewDatabase()
	w := harness.Unbuilt(t)
	buildWithoutLocks(t, w)
	f := newFleet(t, w, database, 3)
	const total = 20
	for round := range total {
		for id, history := range f.record(round, func() {}) {
			if check(history) == porcupine.Illegal {
				t.Logf("caught in round %d: the %d operations on %s have no legal order", round+1, len(history), id)
				return
			}
		}
	}
	t.Errorf("%d rounds without locks showed no violation", total)
}

func buildWithoutLocks(t *testing.T, w *harness.Workspace) {
	t.Helper()
	const lock, noLock = "SELECT pg_advisory_xact_lock($1, lock)", "SELECT $1::int, lock"
	path := filepath.Join(need.Root(), "internal", "store", "pgstore", "records.go")
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(source), lock); n != 1 {
		t.Fatalf("%s has %q %d times, want once", path, lock, n)
	}
	w.Write("records.go", strings.Replace(string(source), lock, noLock, 1))
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: filepath.Join(w.Dir, "records.go")}})
	if err != nil {
		t.Fatal(err)
	}
	w.Write("overlay.json", string(overlay))
	w.Binary = filepath.Join(w.Dir, "depbroker-without-locks")
	// Not w.Must, whose patience a build on a busy machine can outlast.
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", filepath.Join(w.Dir, "overlay.json"), "-o", w.Binary, "./cmd/depbroker")
	build.Dir = need.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
}

// An unanswered write has no output and never returns. So it may take effect at
// any later time, or after all else, which is to say never.
var model = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(current, input, output any) (bool, any) {
		next, want := current.(state).apply(input.(operation))
		return output == nil || output == want, next
	},
}

func check(history []porcupine.Operation) porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(model, history, harness.Patience)
}

func describe(history []porcupine.Operation) string {
	var text strings.Builder
	for _, o := range history {
		fmt.Fprintf(&text, "%d..%d client %d: %+v: %+v\n", o.Call, o.Return, o.ClientId, o.Input, o.Output)
	}
	return text.String()
}
