package core_test

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
	"github.com/depbroker/depbroker/test/pgtest"
)

var fingerprint = regexp.MustCompile(`key-[0-9a-f]{16}`)

// startOnce opens and closes a broker, and gives its log or its error.
func startOnce(t *testing.T, config core.Config) string {
	t.Helper()
	var log strings.Builder
	config.Log = slog.New(slog.NewTextHandler(&log, nil))
	b, err := core.Open(t.Context(), config)
	if err == nil {
		err = b.Close()
	}
	if err != nil {
		return "refused: " + err.Error()
	}
	return log.String()
}

func TestOnlyTheStoresKeyIsTaken(t *testing.T) {
	for _, kind := range []string{"bbolt", "PostgreSQL"} {
		t.Run(kind, func(t *testing.T) {
			keys, config := t.TempDir(), core.Config{DataDir: t.TempDir()}
			if kind == "PostgreSQL" {
				config.DatabaseURL = pgtest.Start(t).NewDatabase()
			}
			config.KeyFile, config.ReplaceKey = filepath.Join(keys, "first"), "key-fedcba9876543210" // left from another store
			first := fingerprint.FindString(startOnce(t, config))
			for _, step := range []struct{ file, replace, want string }{
				{"first", "", "key loaded"},
				{"typo", "", "refused: .*typo does not exist.*--replace-key " + first},
				{"typo", "key-0123456789abcdef", "refused: .*--replace-key " + first},
				{"first", first, "key loaded"},
				{"second", first, "WARN.*changed the key.*old=" + first},
				{"second", first, "key loaded"},
				{"second", "", "key loaded"},
				{"typo", first, "refused: .*typo does not exist"},
				{"first", first, "refused: .*first holds " + first},
			} {
				config.KeyFile, config.ReplaceKey = filepath.Join(keys, step.file), step.replace
				if got := startOnce(t, config); !regexp.MustCompile(step.want).MatchString(got) {
					t.Errorf("%+v: got %s", step, got)
				}
			}
			if _, err := os.Stat(filepath.Join(keys, "typo")); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a key was made at the mistyped path: %v", err)
			}
		})
	}
}

func TestANewKeyForRestoredRecordsIsAWarningWithTheWayBack(t *testing.T) {
	old, restored := t.TempDir(), t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b := brokertest.Open(t, core.Config{DataDir: old}, web.Options{})
	must(b.Store.Update(t.Context(), store.Ref{Key: store.Key{Base: "shop", Instance: "i"}}, func(store.State) (store.State, error) {
		return store.State{Instance: &store.Instance{Namespace: "shop", App: "rbac", Plan: "api"}}, nil
	}))
	must(b.Close())
	records, err := boltstore.Open(old, store.Limits{})
	must(err)
	must(errors.Join(records.Export(t.Context(), func(dump store.Dump) error { return boltstore.Restore(restored, dump) }), records.Close()))

	if got := startOnce(t, core.Config{DataDir: restored, KeyFile: filepath.Join(old, "typo")}); !regexp.MustCompile("^refused: .*typo does not exist.*--replace-key key-unknown").MatchString(got) {
		t.Errorf("a mistyped key file: %s", got)
	}
	log := startOnce(t, core.Config{DataDir: restored})
	way := regexp.MustCompile(`WARN.*a store that has records.*--replace-key.* fingerprint=(` + fingerprint.String() + ")").FindStringSubmatch(log)
	if way == nil {
		t.Fatalf("got %s", log)
	}
	if got := startOnce(t, core.Config{DataDir: restored, KeyFile: filepath.Join(old, "key"), ReplaceKey: way[1]}); !strings.Contains(got, "changed the key") {
		t.Errorf("going back: %s", got)
	}
}

func TestStartingEmptyBesideAnOldKeyIsAWarning(t *testing.T) {
	config := core.Config{DataDir: t.TempDir()}
	if log := startOnce(t, config) + startOnce(t, config); strings.Contains(log, "WARN") {
		t.Errorf("a first start and a restart: %s", log)
	}
	if err := os.Remove(filepath.Join(config.DataDir, boltstore.FileName)); err != nil {
		t.Fatal(err)
	}
	if log := startOnce(t, config); !strings.Contains(log, `WARN msg="starting with an empty store`) {
		t.Errorf("without the store: %s", log)
	}
}
