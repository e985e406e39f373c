package osb

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

// maxListings bounds the memory for listings, however many namespaces call.
const maxListings = 4096

// An Encoder holds the JSON of a whole catalog, encoded once and cut into pieces.
// A namespace's listing is a bitmap of the pieces that it sees, not a copy.
type Encoder struct {
	catalog *catalog.Catalog
	// For each listed offering: its head (the fields before the plans), each plan, and
	// its tail (the closing brackets).
	pieces   []*piece
	listings *lru.Cache[string, func() *Listing]
	joined   joinedCache
	gzipped  gzipCache
}

// A piece never changes. Its JSON is text and then end.
type piece struct {
	text   []byte // starts with a comma, which a listing skips where it must; a tail has none
	end    []byte // shared with others: for a plan it is the schemas, and so nine tenths of it
	opens  bool   // a head, which opens the list of plans
	digest [16]byte
	// fieldsHash is of the service or plan. Unlike digest, it can be compared without encoding.
	fieldsHash uint64
}

var (
	headEnd       = []byte(`,"plans":[`)
	appPlanEnd    = planEnd(appSchemas)
	bundlePlanEnd = planEnd(bundleSchemas)
	tailPiece     = &piece{end: []byte("]}")}
)

func planEnd(s Schemas) []byte { return fmt.Appendf(nil, `,"schemas":%s}`, mustMarshal(s.published())) }

// NewEncoder encodes c.
func NewEncoder(c *catalog.Catalog) *Encoder { return (&Encoder{catalog: &catalog.Catalog{}}).Next(c) }

// Next is NewEncoder, but shares with e the pieces that are the same.
func (e *Encoder) Next(c *catalog.Catalog) *Encoder {
	next := &Encoder{catalog: c, pieces: make([]*piece, 0, len(e.pieces))}
	next.listings, _ = lru.New[string, func() *Listing](maxListings) // fails only for a size under 1
	// Both catalogs are sorted, so one pass finds the pieces that each offering had.
	earlier, rest := e.catalog.Listed(), e.pieces
	for _, o := range c.Listed() {
		var had []*piece
		for had == nil && len(earlier) > 0 && earlier[0].Name <= o.Name {
			count := len(earlier[0].Plans) + 2
			if earlier[0].Name == o.Name {
				had = rest[:count]
			}
			earlier, rest = earlier[1:], rest[count:]
		}
		next.pieces = append(next.pieces, pieceOf(serviceOf(o), headEnd, had, 0))
		end := appPlanEnd
		if o.IsBundle() {
			end = bundlePlanEnd
		}
		for i, p := range o.Plans {
			next.pieces = append(next.pieces, pieceOf(planOf(p), end, had, 1+i))
		}
		next.pieces = append(next.pieces, tailPiece)
	}
	return next
}

// The seed is random, so nobody can choose fields whose hashes collide.
var seed = maphash.MakeSeed()

// pieceOf encodes fields, unless had[i] was made from fields with the same hash.
func pieceOf[T service | plan](fields T, end []byte, had []*piece, i int) *piece {
	hash := maphash.Comparable(seed, fields)
	if i < len(had) && had[i].fieldsHash == hash {
		return had[i]
	}
	p := &piece{fieldsHash: hash, text: slices.Concat([]byte(","), bytes.TrimSuffix(mustMarshal(fields), []byte("}"))), end: end}
	_, p.opens = any(fields).(service)
	digest := sha256.New()
	digest.Write(p.text)
	digest.Write(p.end)
	p.digest = [16]byte(digest.Sum(nil))
	return p
}

func mustMarshal[T service | plan | planSchemas](v T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // strings, booleans and embedded schemas always encode
	}
	return text
}

// Listing returns what a view shows. All views given to one Encoder must come
// from the same policies.
func (e *Encoder) Listing(view filters.View) *Listing {
	key := view.Key()
	listing, found := e.listings.Get(key)
	if !found {
		listing = sync.OnceValue(func() *Listing { return e.choose(view) })
		if first, raced, _ := e.listings.PeekOrAdd(key, listing); raced {
			listing = first
		}
	}
	return listing()
}

func (e *Encoder) choose(view filters.View) *Listing {
	l := &Listing{encoder: e, chosen: make([]uint64, len(e.pieces)/64+1)}
	head := 0
	for _, o := range e.catalog.Listed() {
		tail := head + len(o.Plans) + 1
		for i, p := range o.Plans {
			if view.Decide(p).Allowed() {
				l.choose(head, head+1+i, tail)
			}
		}
		head = tail + 1
	}

	tag := sha256.New()
	for p := range e.selected(0, l.chosen...) {
		tag.Write(p.digest[:])
	}
	// Weak, because the plain and the gzipped form share it.
	l.ETag = fmt.Sprintf(`W/"%x"`, tag.Sum(nil)[:16])
	for part := range l.parts() {
		l.Size += len(part)
	}
	l.gzipTrailer = sync.OnceValue(l.checksum)
	return l
}
