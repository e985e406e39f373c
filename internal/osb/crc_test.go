package osb

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

func TestJoinedChecksumsAreThatOfTheWholeText(t *testing.T) {
	text := make([]byte, 1<<20+3)
	if _, err := rand.NewChaCha8([32]byte{}).Read(text); err != nil {
		t.Fatal(err)
	}
	crcOf := func(text []byte) crc { return newCRC(crc32.ChecksumIEEE(text), int64(len(text))) }
	for _, cut := range []int{0, 1, 2, 3, 255, 256, 1 << 16, len(text) - 1, len(text)} {
		if got, want := crcOf(text[cut:]).after(crcOf(text[:cut]).after(0)), crc32.ChecksumIEEE(text); got != want {
			t.Errorf("cut at %d: got %08x, want %08x", cut, got, want)
		}
	}
}
