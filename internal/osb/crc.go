package osb

import "hash/crc32"

// A crc is the CRC-32 of a text, in a form that joins with another's without reading either
// text again. Its numbers are polynomials modulo crc32.IEEE, with x⁰ in the highest bit.
type crc struct {
	sum   uint32
	shift uint32 // x to the power of the text's length in bits
}

func newCRC(sum uint32, size int64) crc {
	const one, oneByte = 1 << 31, 1 << (31 - 8)
	c := crc{sum, one}
	for n, square := size, uint32(oneByte); n > 0; n, square = n/2, multiply(square, square) {
		if n%2 == 1 {
			c.shift = multiply(c.shift, square)
		}
	}
	return c
}

// after returns the CRC-32 of two texts: one whose CRC-32 is sum, and then c's.
func (c crc) after(sum uint32) uint32 { return multiply(sum, c.shift) ^ c.sum }

func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}
