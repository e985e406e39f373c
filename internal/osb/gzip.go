package osb

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"math/bits"
	"slices"
	"sync"
)

// Gzipped returns the JSON, compressed, in parts to be sent in order.
//
// A deflate stream may join blocks that were compressed separately. Each 64 bits
// of a listing's bitmap make one cached block, so listings that differ by a few
// apps share all other blocks. docs/performance.md has what this saves.
func (l *Listing) Gzipped() (parts [][]byte, size int) {
	parts = append(make([][]byte, 0, 8), gzipStart)
	for d := range l.blocks {
		parts = append(parts, d.body)
	}
	parts = append(parts, gzipEnd, l.gzipTrailer())
	for _, part := range parts {
		size += len(part)
	}
	return parts, size
}

func (l *Listing) blocks(yield func(deflated) bool) {
	firstInList := true
	for i, word := range l.chosen {
		if word == 0 {
			continue
		}
		b := block{i, word, firstInList}
		if !yield(l.encoder.gzipped.get(b, func() deflated { return deflate(l.encoder.texts(b.start, i, word), false) })) {
			return
		}
		firstInList = l.encoder.pieces[i*64+bits.Len64(word)-1].opens
	}
}

// A block is the pieces that a listing shows, out of 64 neighbouring ones.
type block struct {
	index int
	word  uint64
	start bool // its first piece starts a list
}

var (
	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff} // RFC 1952: deflate, and nothing else said
	gzipStart  = append(gzipHeader, deflate(slices.Values([][]byte{listingStart}), false).body...)
	gzipEnd    = deflate(slices.Values([][]byte{listingEnd}), true).body
)

func (l *Listing) checksum() []byte {
	sum := crc32.ChecksumIEEE(listingStart)
	for d := range l.blocks {
		sum = d.crc.after(sum)
	}
	sum = crc32.Update(sum, crc32.IEEETable, listingEnd)
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, sum), uint32(l.Size))
}

type deflated struct {
	body []byte
	crc  crc // of the text
}

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only for an unknown level
	return w
}}

// deflate ends on a byte boundary, so that another block can follow unless last.
func deflate(text iter.Seq[[]byte], last bool) deflated {
	var out bytes.Buffer
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&out)
	sum := crc32.NewIEEE()
	size, _ := WriteParts(io.MultiWriter(w, sum), text) // a bytes.Buffer and a hash take all
	if last {
		_ = w.Close()
	} else {
		_ = w.Flush()
	}
	return deflated{bytes.Clone(out.Bytes()), newCRC(sum.Sum32(), size)}
}

const maxGzippedBytes = 64 << 20

type gzipCache struct {
	mu     sync.RWMutex
	blocks map[block]deflated
	size   int
}

// get makes room by dropping blocks at random. Namespaces relist in turn, and
// against such a cycle, dropping the oldest would miss every time.
func (c *gzipCache) get(b block, compress func() deflated) deflated {
	c.mu.RLock()
	d, found := c.blocks[b]
	c.mu.RUnlock()
	if found {
		return d
	}
	d = compress()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.blocks == nil {
		c.blocks = map[block]deflated{}
	}
	c.size += len(d.body) - len(c.blocks[b].body)
	delete(c.blocks, b)
	for other, dropped := range c.blocks {
		if c.size <= maxGzippedBytes {
			break
		}
		c.size -= len(dropped.body)
		delete(c.blocks, other)
	}
	c.blocks[b] = d
	return d
}
