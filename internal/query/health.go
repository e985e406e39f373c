package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"hash/maphash"
	"iter"
	"strings"
	"unique"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/store"
)

// Health counts what needs attention.
type Health struct {
	Stale int `json:"stale"`
	Gone  int `json:"gone"`
	// CAByPath counts the bindings that name a CA's file and don't carry it. The
	// broker can't tell whether that file is up to date.
	CAByPath int `json:"ca_by_path"`
}

func (h Health) plus(other Health) Health {
	return Health{h.Stale + other.Stale, h.Gone + other.Gone, h.CAByPath + other.CAByPath}
}

// baseHealth is that of one base URL, with each instance's part so that it can be taken out again.
// Most instances have the same counts, and so share one value.
type baseHealth struct {
	total Health
	parts map[uint64]unique.Handle[Health] // by a hash of the id, which takes less memory
}

var idSeed = maphash.MakeSeed()

func (b *baseHealth) part(id uint64) Health {
	if part, found := b.parts[id]; found {
		return part.Value()
	}
	return Health{}
}

func (b *baseHealth) add(instance string, h Health) {
	id := maphash.String(idSeed, instance)
	b.total, b.parts[id] = b.total.plus(h), unique.Make(b.part(id).plus(h))
}

func (b *baseHealth) remove(instance string) {
	id := maphash.String(idSeed, instance)
	h := b.part(id)
	b.total = b.total.plus(Health{-h.Stale, -h.Gone, -h.CAByPath})
	delete(b.parts, id)
}

// Health counts the stale and the gone bindings.
func (p Platform) Health(ctx context.Context) (total Health, _ error) {
	x := cmp.Or(p.Index, NewIndex())
	if err := x.healthLock.Acquire(ctx, 1); err != nil {
		return total, err
	}
	defer x.healthLock.Release(1)
	err := x.health.Update(ctx, p.Snapshot, p.Store, func(stale store.Stale, records iter.Seq2[store.Record, error]) error {
		bases := x.health.Values
		for _, key := range stale.Instances() {
			if b := bases[key.Base]; b != nil {
				if b.remove(key.Instance); len(b.parts) == 0 {
					delete(bases, key.Base)
				}
			}
		}
		return p.eachOf(records, func(r store.Record, view filters.View) bool {
			if h := p.healthOf(r, view); h != (Health{}) {
				if bases[r.Base] == nil {
					bases[r.Base] = &baseHealth{parts: map[uint64]unique.Handle[Health]{}}
				}
				bases[r.Base].add(r.Instance, h)
			}
			return true
		})
	})
	if err != nil {
		return total, err
	}
	for _, b := range x.health.Values {
		total = total.plus(b.total)
	}
	return total, nil
}

func (p Platform) healthOf(r store.Record, view filters.View) (total Health) {
	var last Health
	for i, b := range r.Bindings {
		if i == 0 || !alike(r.Bindings[i-1].Value, b.Value) {
			if last = (Health{}); p.namesCAByPath(b.Value) {
				last.CAByPath = 1
			}
			switch p.stateOf(view, r, b) {
			case Gone:
				last.Gone = 1
			case Stale:
				last.Stale = 1
			}
		}
		total = total.plus(last)
	}
	return total
}

// namesCAByPath reports whether credentials name a CA's file, and don't carry it.
func (p Platform) namesCAByPath(b *store.Binding) bool {
	d := b.Delivered
	if b.Parameters.Keys != nil {
		return b.Parameters.MountPath == "" && bytes.Contains(d.Credentials, []byte(cmp.Or(p.CA.Path, bindings.DefaultCAPath)))
	}
	var keys struct {
		CAPath string `json:"ca_certificate"`
		CA     string `json:"ca.crt"`
		Bundle string `json:"cdappconfig.json"`
	}
	_ = json.Unmarshal(d.Credentials, &keys) // what it can't read names none
	return keys.CA == "" && (keys.CAPath != "" || strings.Contains(keys.Bundle, `"tlsCAPath":`))
}
