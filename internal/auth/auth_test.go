package auth_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
)

const keyText = "depbroker-key-v1:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"

func readKey(t *testing.T, text string) (auth.Key, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	key, _, err := auth.EnsureKey(path)
	return key, err
}

func TestPasswordWorksForItsUserAlone(t *testing.T) {
	key, err := readKey(t, keyText)
	if err != nil {
		t.Fatal(err)
	}
	// Passwords live in Secrets for years, so the derivation may never change.
	const password = "db1-1700000000000000-d9dc61287eddabd53482693bcdbf4afe"
	issued := time.Unix(1700000000, 0)
	if got := key.Password("shop", issued); got != password {
		t.Errorf("Password() = %s, want %s", got, password)
	}
	if got, ok := key.Verify("shop", password); !ok || !got.Equal(issued) {
		t.Errorf("Verify() = %v, %t", got, ok)
	}

	other, _, err := auth.EnsureKey(filepath.Join(t.TempDir(), "key"))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ user, password string }{
		"another user":   {"shop2", password},
		"the admin":      {auth.Admin, password},
		"another key":    {"shop", other.Password("shop", issued)},
		"a later time":   {"shop", strings.Replace(password, "17", "18", 1)},
		"a padded time":  {"shop", strings.Replace(password, "17", "017", 1)},
		"a cut password": {"shop", password[:len(password)-1]},
		"no password":    {"shop", ""},
	} {
		if _, ok := key.Verify(c.user, c.password); ok {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	first, created, err := auth.EnsureKey(path)
	if err != nil || !created {
		t.Fatalf("created = %t, err = %v", created, err)
	}
	second, created, err := auth.EnsureKey(path)
	if _, ok := second.Verify("shop", first.Password("shop", time.Now())); err != nil || created || !ok {
		t.Errorf("second start: created = %t, same key = %t, err = %v", created, ok, err)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v, err = %v", info.Mode(), err)
	}
}

func TestBadKeyIsRefusedNotReplaced(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "not a depbroker key",
		"hunter2":               "not a depbroker key",
		keyText[:41]:            "not a depbroker key",
		"depbroker-key-v2:abcd": "newer format",
	} {
		if _, err := readKey(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("key %q: got %v, want %q", text, err, want)
		}
	}
}
