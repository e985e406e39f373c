package osb

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"iter"
	"math/bits"
	"sync"

	"golang.org/x/sync/singleflight"
)

// A Listing is the OSB catalog that some callers see.
type Listing struct {
	ETag string // depends on the content alone, so it outlives reloads and restarts
	Size int    // of the JSON, in bytes

	encoder *Encoder
	chosen  []uint64 // a bit for each of the encoder's pieces
}

func (l *Listing) choose(pieces ...int) {
	for _, i := range pieces {
		l.chosen[i/64] |= 1 << (i % 64)
	}
}

func (l *Listing) pieces() iter.Seq[*piece] {
	return func(yield func(*piece) bool) {
		for i, word := range l.chosen {
			for ; word != 0; word &= word - 1 {
				if !yield(&l.encoder.pieces[i*64+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}

var listingStart, listingEnd = []byte(`{"services":[`), []byte(`]}`)

// parts yields the JSON in as few slices of the encoder's text as it can.
func (l *Listing) parts() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !yield(listingStart) {
			return
		}
		start, end, firstInList := 0, 0, true
		for p := range l.pieces() {
			from := p.start
			if firstInList {
				from++ // past the comma
			}
			if from != end {
				if !yield(l.encoder.text[start:end]) {
					return
				}
				start = from
			}
			end, firstInList = p.end, p.opens
		}
		_ = yield(l.encoder.text[start:end]) && yield(listingEnd)
	}
}

// net/http's own buffer would cost a system call for each 4 KiB of small parts.
var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// WriteTo writes the JSON.
func (l *Listing) WriteTo(w io.Writer) (int64, error) {
	buffer := buffers.Get().(*bufio.Writer)
	defer buffers.Put(buffer)
	defer buffer.Reset(nil)
	buffer.Reset(w)

	written := 0
	for part := range l.parts() {
		n, err := buffer.Write(part)
		if written += n; err != nil {
			break // Flush returns it
		}
	}
	err := buffer.Flush()
	return int64(written - buffer.Buffered()), err
}

// Gzipped returns the JSON, compressed once for all listings that have the
// same content.
func (l *Listing) Gzipped() []byte {
	cache := &l.encoder.gzipped
	if body := cache.get(l.ETag); body != nil {
		return body
	}
	body, _, _ := cache.flights.Do(l.ETag, func() (any, error) {
		var out bytes.Buffer
		zip, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
		_, _ = l.WriteTo(zip) // a bytes.Buffer takes all
		_ = zip.Close()
		return cache.put(l.ETag, bytes.Clone(out.Bytes())), nil
	})
	return body.([]byte)
}

const maxGzippedBytes = 64 << 20

type gzipCache struct {
	flights singleflight.Group
	mu      sync.RWMutex
	bodies  map[string][]byte
	size    int
}

func (c *gzipCache) get(etag string) []byte {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.bodies[etag]
}

// put makes room by dropping bodies at random. Namespaces relist in turn, and
// against such a cycle, dropping the oldest would miss every time.
func (c *gzipCache) put(etag string, body []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bodies == nil {
		c.bodies = map[string][]byte{}
	}
	c.size += len(body) - len(c.bodies[etag])
	delete(c.bodies, etag)
	for other, dropped := range c.bodies {
		if c.size <= maxGzippedBytes {
			break
		}
		c.size -= len(dropped)
		delete(c.bodies, other)
	}
	c.bodies[etag] = body
	return body
}
