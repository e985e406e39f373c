// Package backup writes and reads the copy of a store, in one format for every
// kind of store.
//
// Format 3 is JSON, one value to a line: a header, a line for each store.Record,
// and last the SHA-256 of all the lines before. Shared credentials are in full
// where their namespace first has them, and only a digest after that.
//
// Format 2 lacks the owners in its notes' names, and the apps in its bindings.
// Format 1 also has no id or notes in its header, all of an instance on one line, all
// credentials in full, and fewer fields in its records.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"time"

	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/store"
)

const (
	family = "depbroker-backup"
	format = 3
	start  = `{"kind":"` + family + `"` // of every backup
)

type header struct {
	Kind        string               `json:"kind"`
	Format      int                  `json:"format"`
	Created     time.Time            `json:"created"`
	ID          string               `json:"id,omitempty"`
	Seed        string               `json:"seed"`
	Revocations map[string]time.Time `json:"revocations"`
	Notes       store.RawNotes       `json:"notes,omitempty"`
}

type record struct {
	Base      string                `json:"base"`
	ID        string                `json:"id"`
	Instance  *store.Instance       `json:"instance"`
	Bindings  []store.BindingRecord `json:"bindings,omitempty"`
	Continued bool                  `json:"continued,omitempty"`
}

func trailer(sum hash.Hash) []byte {
	return []byte(`{"sha256":"` + hex.EncodeToString(sum.Sum(nil)) + "\"}\n")
}

// Write writes a backup. One that fails midway has no checksum, and so can never
// pass for whole.
func Write(w io.Writer, dump store.Dump, created time.Time) error {
	buffer, sum := bufio.NewWriterSize(w, 64<<10), sha256.New()
	lines := json.NewEncoder(io.MultiWriter(buffer, sum))
	if err := lines.Encode(header{family, format, created.UTC(), dump.ID, dump.Seed, dump.Revocations, dump.Notes}); err != nil {
		return err
	}
	written := map[string]bool{} // by store.SharedKey
	for r, err := range dump.Records {
		if err != nil {
			return err
		}
		line := record{r.Base, r.Instance, r.Value, nil, r.Continued}
		for _, b := range r.Bindings {
			b.Value = b.Value.Split(func(digest string, _ store.Delivery) bool {
				key := store.SharedKey(r.Value.Namespace, digest)
				again := written[key]
				written[key] = true
				return again
			})
			line.Bindings = append(line.Bindings, b)
		}
		if err := lines.Encode(line); err != nil {
			return err
		}
	}
	_, _ = buffer.Write(trailer(sum)) // Flush returns the error
	return buffer.Flush()
}

// A Summary describes a backup that is whole.
type Summary struct {
	Created time.Time
	Seed    string
	store.Count
	Revocations int
}

func (s Summary) String() string {
	return fmt.Sprintf("%s, %s and %s, as of %s",
		humanize.Count(s.Instances, "instance"), humanize.Count(s.Bindings, "binding"), humanize.Count(s.Revocations, "revocation"), s.Created.Format(time.RFC3339))
}

// Verify reads a whole backup, and refuses one that is cut or altered.
func Verify(r io.Reader) (Summary, error) {
	dump, created, err := open(r)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Created: created, Seed: dump.Seed, Revocations: len(dump.Revocations)}
	for r, err := range dump.Records {
		if err != nil {
			return Summary{}, err
		}
		summary.Count = summary.Plus(r.Count())
	}
	return summary, nil
}

// Read returns a backup's contents. The checksum comes last, so its records end
// in an error if the backup is not whole.
func Read(r io.Reader) (store.Dump, error) {
	dump, _, err := open(r)
	return dump, err
}

var (
	errNotBackup = errors.New("this is not a depbroker backup")
	errDamaged   = errors.New("the backup is cut short or altered")
)

func open(r io.Reader) (store.Dump, time.Time, error) {
	lines, sum := bufio.NewReaderSize(r, 64<<10), sha256.New()
	if found, err := lines.Peek(len(start)); string(found) != start {
		if err == nil || errors.Is(err, io.EOF) {
			err = errNotBackup
		}
		return store.Dump{}, time.Time{}, err
	}
	var h header
	line, err := readLine(lines)
	if err == nil {
		sum.Write(line)
		err = decode(line, &h)
	}
	if h.Format > format {
		err = fmt.Errorf("the backup has format %d, and this build reads up to %d; run a newer depbroker", h.Format, format)
	}
	if h.Format < format {
		h.Notes = store.UpgradeNotes(h.Notes)
	}
	records := func(yield func(store.Record, error) bool) {
		for {
			r, err := readRecord(lines, sum)
			if errors.Is(err, io.EOF) || !yield(r, err) || err != nil {
				return
			}
		}
	}
	return store.Dump{ID: h.ID, Seed: h.Seed, Revocations: h.Revocations, Notes: h.Notes, Records: records}, h.Created, err
}

func readLine(lines *bufio.Reader) ([]byte, error) {
	line, err := lines.ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: it ends before its checksum", errDamaged)
	}
	return line, err
}

func decode[T header | record](line []byte, into *T) error {
	if err := json.Unmarshal(line, into); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}

// readRecord returns io.EOF after a checksum that is right.
func readRecord(lines *bufio.Reader, sum hash.Hash) (store.Record, error) {
	line, err := readLine(lines)
	if err != nil {
		return store.Record{}, err
	}
	if bytes.HasPrefix(line, []byte(`{"sha256"`)) {
		if _, err := lines.ReadByte(); err == nil || !bytes.Equal(line, trailer(sum)) {
			return store.Record{}, fmt.Errorf("%w: its checksum is wrong", errDamaged)
		}
		return store.Record{}, io.EOF
	}
	sum.Write(line)

	var in record
	if err := decode(line, &in); err != nil {
		return store.Record{}, err
	}
	incomplete := func(b store.BindingRecord) bool { return b.ID == "" || b.Value == nil }
	if in.ID == "" || in.Instance == nil || slices.ContainsFunc(in.Bindings, incomplete) {
		return store.Record{}, fmt.Errorf("%w: a line is no record", errDamaged)
	}
	return store.Record{Key: store.Key{Base: in.Base, Instance: in.ID}, Value: in.Instance, Bindings: in.Bindings, Continued: in.Continued}, nil
}
