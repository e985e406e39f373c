package osb

import (
	"bufio"
	"io"
	"iter"
	"math/bits"
	"sync"
)

// A Listing is the OSB catalog that some callers see.
type Listing struct {
	ETag string // depends on the content alone, so it outlives reloads and restarts
	Size int    // of the JSON, in bytes

	encoder     *Encoder
	chosen      []uint64 // a bit for each of the encoder's pieces
	gzipTrailer func() []byte
}

func (l *Listing) choose(pieces ...int) {
	for _, i := range pieces {
		l.chosen[i/64] |= 1 << (i % 64)
	}
}

// selected yields the pieces whose bits are set in words, which are a listing's
// bitmap from index on.
func (e *Encoder) selected(index int, words ...uint64) iter.Seq[*piece] {
	return func(yield func(*piece) bool) {
		for i, word := range words {
			for ; word != 0; word &= word - 1 {
				if !yield(e.pieces[(index+i)*64+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}

// texts yields the JSON of those pieces.
func (e *Encoder) texts(firstInList bool, index int, words ...uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		skipComma := firstInList
		for p := range e.selected(index, words...) {
			text := p.text
			if skipComma && text != nil {
				text = text[1:]
			}
			if !yield(text) || !yield(p.end) {
				return
			}
			skipComma = p.opens
		}
	}
}

var listingStart, listingEnd = []byte(`{"services":[`), []byte(`]}`)

func (l *Listing) parts() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !yield(listingStart) {
			return
		}
		for text := range l.encoder.texts(true, 0, l.chosen...) {
			if !yield(text) {
				return
			}
		}
		yield(listingEnd)
	}
}

// WriteTo writes the JSON.
func (l *Listing) WriteTo(w io.Writer) (int64, error) {
	if whole := l.encoder.joined.get(l); whole != nil {
		n, err := w.Write(whole)
		return int64(n), err
	}
	return WriteParts(w, l.parts())
}

const maxJoinedBytes = 8 << 20

// A joinedCache has listings in one slice each, which takes the fewest system calls
// to send. It keeps the first that fit, and ends with its Encoder.
type joinedCache struct {
	mu     sync.Mutex
	byETag map[string][]byte
	size   int
}

// get returns nil if there is no room for l.
func (c *joinedCache) get(l *Listing) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	whole := c.byETag[l.ETag]
	if whole != nil || c.size+l.Size > maxJoinedBytes {
		return whole
	}
	whole = make([]byte, 0, l.Size)
	for part := range l.parts() {
		whole = append(whole, part...)
	}
	if c.byETag == nil {
		c.byETag = map[string][]byte{}
	}
	c.byETag[l.ETag], c.size = whole, c.size+l.Size
	return whole
}

// net/http's own buffer would cost a system call for each 4 KiB of small parts.
// Linux passes a little under 64 KiB down its TCP stack at once, so a full 64 would take two trips.
var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 63<<10) }}

// WriteParts gathers small parts, and writes large ones from where they are.
func WriteParts(w io.Writer, parts iter.Seq[[]byte]) (int64, error) {
	buffer := buffers.Get().(*bufio.Writer)
	defer buffers.Put(buffer)
	defer buffer.Reset(nil)
	buffer.Reset(w)

	written := 0
	for part := range parts {
		if len(part) > buffer.Size() {
			_ = buffer.Flush() // the next Write returns its error
		}
		n, err := buffer.Write(part)
		if written += n; err != nil {
			break // Flush returns it
		}
	}
	err := buffer.Flush()
	return int64(written - buffer.Buffered()), err
}
