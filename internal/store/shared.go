package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
)

// A namespace's equal credentials are stored once if they are large, as those of
// a bundle are. A stored binding then has only their digest, and the store counts
// the uses of each digest, to delete the credentials with the last. Bindings from
// format 1 have theirs in full until they are next written.

// shareFrom is the size of credentials below which sharing would cost a write
// more than it saves.
const shareFrom = 1024

// ErrNoCredentials reports a digest that stands for nothing.
var ErrNoCredentials = errors.New("a binding's shared credentials are missing")

// SharedKey names shared credentials. Namespaces don't share with each other, so
// that each pays for its own.
func SharedKey(namespace, digest string) string { return namespace + "/" + digest }

func (b *Binding) deliveries() []*Delivery {
	if b.Underway == nil {
		return []*Delivery{&b.Delivered}
	}
	return []*Delivery{&b.Delivered, b.Underway}
}

// Split returns a binding as it is stored. take gets each delivery that is large
// enough to share, and says whether its digest is to stand in its place.
func (b Binding) Split(take func(digest string, d Delivery) bool) *Binding {
	if b.Underway != nil {
		b.Underway = new(*b.Underway)
	}
	for _, d := range b.deliveries() {
		if len(d.Credentials) < shareFrom {
			continue
		}
		if digest := d.digest(); take(digest, *d) {
			*d = Delivery{Digest: digest}
		}
	}
	return &b
}

func (d Delivery) digest() string {
	sum := sha256.New()
	sum.Write(d.Credentials)
	_ = json.NewEncoder(sum).Encode(d.Endpoints) // strings always encode
	if d.Apps != nil {                           // without, the digest is that of format 2
		_ = json.NewEncoder(sum).Encode(d.Apps)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Uses lists the keys of the shared credentials that a stored binding has, once
// for each use.
func (b *Binding) Uses(namespace string) (keys []string) {
	for _, d := range b.deliveries() {
		if d.Digest != "" {
			keys = append(keys, SharedKey(namespace, d.Digest))
		}
	}
	return keys
}

// Shared are credentials by their SharedKey.
type Shared map[string]Delivery

// Join undoes Split, in place.
func (s Shared) Join(namespace string, b *Binding) error {
	for _, d := range b.deliveries() {
		if d.Digest == "" {
			continue
		}
		whole, found := s[SharedKey(namespace, d.Digest)]
		if !found {
			return ErrNoCredentials
		}
		*d = whole
	}
	return nil
}
