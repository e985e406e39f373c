package boltstore

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	bolt "go.etcd.io/bbolt"

	"github.com/depbroker/depbroker/internal/store"
)

// Format 3 has these buckets:
//
//	meta     "format" → "3", "id" → the store's own, "seed" → the seed of ids, "key" → the key's fingerprint
//	records  base 0x00 instance 0xff          → store.Instance
//	         base 0x00 instance 0xff binding  → store.Binding
//	revocations  user → the cut-off, as a JSON time
//	notes    name → one of store.RawNotes
//	shared   store.SharedKey → store.Delivery
//	uses     store.SharedKey → the number of uses; apart, so that counting rewrites no credentials
//
// Ids are UTF-8, which never has 0xff, so an instance's bindings directly follow
// it. A record is the CRC-32C of its key and JSON, then the JSON: bbolt itself
// has no checksum on data.
//
// Format 2 lacks the owners in its notes' names, and the apps in its bindings. Its notes have whole files.
// Format 1 also lacks the last three, the id and the key, and its records have fewer fields.
const format = 3

var (
	metaBucket        = []byte("meta")
	recordsBucket     = []byte("records")
	revocationsBucket = []byte("revocations")
	notesBucket       = []byte("notes")
	sharedBucket      = []byte("shared")
	usesBucket        = []byte("uses")
	idKey             = []byte("id")
	keyKey            = []byte("key")
	formatKey         = []byte("format")
	seedKey           = []byte("seed")
)

// writeFormat makes a new file, or an older store, one of this format. An older
// build then refuses it, and doesn't drop the fields that it doesn't know.
func writeFormat(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, recordsBucket, revocationsBucket, notesBucket, sharedBucket, usesBucket} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	meta := tx.Bucket(metaBucket)
	if meta.Get(idKey) == nil {
		if err := meta.Put(idKey, []byte(rand.Text())); err != nil {
			return err
		}
	}
	return meta.Put(formatKey, []byte(strconv.Itoa(format)))
}

func (f *file) migrate() error {
	isOld := false
	err := f.update(func(tx *bolt.Tx) (effect, error) {
		if isOld = string(tx.Bucket(metaBucket).Get(formatKey)) != strconv.Itoa(format); !isOld {
			return unchanged, nil
		}
		return upgrade(tx)
	})
	if err != nil || !isOld {
		return err
	}
	return f.view(f.eraseFreePages)
}

// eraseFreePages removes what older notes held. bbolt leaves a page as it is until it
// needs it again. Nothing may write meanwhile.
func (f *file) eraseFreePages(tx *bolt.Tx) error {
	raw, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	zeros := make([]byte, f.db.Info().PageSize)
	for id := 0; err == nil; id++ {
		page, pageErr := tx.Page(id)
		if err = pageErr; page == nil {
			break
		}
		if page.Type == "free" {
			_, err = raw.WriteAt(zeros, int64(id)*int64(len(zeros)))
		}
	}
	return errors.Join(err, raw.Sync(), raw.Close())
}

func upgrade(tx *bolt.Tx) (effect, error) {
	if err := writeFormat(tx); err != nil {
		return unchanged, err
	}
	old, err := readNotes(tx, "")
	if err != nil {
		return unchanged, err
	}
	notes := store.UpgradeNotes(old)
	for name := range old {
		notes[name] = nil
	}
	return changed, writeNotes(tx, notes)
}

func checkFormat(tx *bolt.Tx) error {
	found := 0
	if meta := tx.Bucket(metaBucket); meta != nil {
		found, _ = strconv.Atoi(string(meta.Get(formatKey)))
	}
	switch {
	case found > format:
		return fmt.Errorf("the store has format %d, and this build reads up to %d; run a newer depbroker", found, format)
	case found < 1 || tx.Bucket(recordsBucket) == nil || tx.Bucket(revocationsBucket) == nil:
		return fmt.Errorf("%w, or is not depbroker's: it has no format version", store.ErrDamaged)
	}
	return nil
}

const idEnd = 0xff

// recordKey names a binding, or with "" its instance.
func recordKey(k store.Key, binding string) []byte {
	key := make([]byte, 0, len(k.Base)+len(k.Instance)+len(binding)+2)
	key = append(append(key, k.Base...), 0)
	key = append(append(key, k.Instance...), idEnd)
	return append(key, binding...)
}

// instanceKey is the part of a record's key that names its instance.
func instanceKey(key []byte) []byte {
	if end := bytes.IndexByte(key, idEnd); end >= 0 {
		return key[:end+1]
	}
	return key
}

func positionOf(key []byte) store.Position {
	base, ids, _ := bytes.Cut(key, []byte{0})
	instance, binding, _ := bytes.Cut(ids, []byte{idEnd})
	return store.Position{Key: store.Key{Base: string(base), Instance: string(instance)}, Binding: string(binding)}
}

// size is store.Size, of a record as it is stored.
func size(key, value []byte) int64 {
	return int64(len(key) - 2 + len(value) - crc32.Size)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, text []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, text)
}

type record interface {
	store.Instance | store.Binding | store.Delivery | time.Time | int
}

func put[T record](records *bolt.Bucket, key []byte, r *T) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return putJSON(records, key, text)
}

func putJSON(records *bolt.Bucket, key, text []byte) error {
	value := binary.BigEndian.AppendUint32(make([]byte, 0, crc32.Size+len(text)), checksum(key, text))
	return records.Put(key, append(value, text...))
}

// verify returns a record's JSON.
func verify(key, value []byte) ([]byte, error) {
	if len(value) < crc32.Size || binary.BigEndian.Uint32(value) != checksum(key, value[crc32.Size:]) {
		return nil, fmt.Errorf("%w: the record %.100q fails its checksum", store.ErrDamaged, key)
	}
	return value[crc32.Size:], nil
}

// decode returns nil for an absent value.
func decode[T record](key, value []byte) (r *T, err error) {
	if value == nil {
		return r, nil
	}
	text, err := verify(key, value)
	if err != nil {
		return nil, err
	}
	r = new(T)
	return r, jsonv2.Unmarshal(text, r) // twice as fast as encoding/json, and most of a scan is spent here
}

func get[T record](records *bolt.Bucket, key []byte) (*T, error) {
	return decode[T](key, records.Get(key))
}
