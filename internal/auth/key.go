// Package auth derives every user's password from one key, so that no password
// is stored and a new namespace needs no set-up.
package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/depbroker/depbroker/internal/durable"
)

// A key file is keyPrefix, then the key in hex.
const (
	keyFamily = "depbroker-key-"
	keyPrefix = keyFamily + "v1:"
	keySize   = 32
)

// A Key signs passwords.
type Key struct{ secret []byte }

// Fingerprint tells one key from another, and gives nothing of it away. The prefix
// keeps Helm and YAML from reading it as a number.
func (k Key) Fingerprint() string {
	sum := sha256.Sum256(append([]byte("depbroker key fingerprint:"), k.secret...))
	return "key-" + hex.EncodeToString(sum[:8])
}

// KeyPath returns keyFile, or else the key's place in dataDir.
func KeyPath(dataDir, keyFile string) string {
	return cmp.Or(keyFile, filepath.Join(dataDir, "key"))
}

// ReadKey reads a key file.
func ReadKey(path string) (Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Key{}, fmt.Errorf("reading the key: %w", err)
	}
	return ParseKey(path, data)
}

// ParseKey reads what a key file holds. Its errors start with path.
func ParseKey(path string, data []byte) (Key, error) {
	text, current := strings.CutPrefix(strings.TrimSpace(string(data)), keyPrefix)
	if !current && strings.HasPrefix(text, keyFamily) {
		return Key{}, fmt.Errorf("%s: the key has a newer format; run a newer depbroker", path)
	}
	secret, err := hex.DecodeString(text)
	if !current || err != nil || len(secret) != keySize {
		return Key{}, fmt.Errorf("%s: not a depbroker key, which is %q and %d hex digits; restore it, or remove it and change keys, which ends every password", path, keyPrefix, 2*keySize)
	}
	return Key{secret}, nil
}

// NewKeyText returns what a new key's file holds.
func NewKeyText() []byte {
	secret := make([]byte, keySize)
	_, _ = rand.Read(secret) // never fails
	return fmt.Appendf(nil, "%s%x\n", keyPrefix, secret)
}

// EnsureKey reads a key file, and first makes it if there is none.
func EnsureKey(path string) (key Key, created bool, err error) {
	if key, err = ReadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, false, err
	}
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		err = durable.Create(path, func(f *os.File) error {
			_, err := f.Write(NewKeyText())
			return err
		})
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return Key{}, false, fmt.Errorf("making the key: %w", err)
	}
	created = err == nil
	key, err = ReadKey(path)
	return key, created, err
}
