package gate

import (
	"crypto/sha256"
	"sync"
)

// maxVerdicts bounds the tokens that are remembered. Any other is verified again.
const maxVerdicts = 20_000

// A tokenHash is half of a token's SHA-256.
type tokenHash [16]byte

func hashOf(token string) tokenHash {
	sum := sha256.Sum256(append(make([]byte, 0, 2048), token...)) // a usual token is copied to the stack
	return tokenHash(sum[:])
}

// verdicts remembers those of verified tokens. It is a plain map, because the list of
// an LRU cache would take as much memory again, and most of the garbage collector's time.
type verdicts struct {
	mu     sync.RWMutex
	byHash map[tokenHash]verdict
}

func (m *verdicts) get(hash tokenHash) (verdict, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	v, found := m.byHash[hash]
	return v, found
}

// add makes room by forgetting a token at random.
func (m *verdicts) add(hash tokenHash, v verdict) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byHash[hash] = v
	for other := range m.byHash {
		if len(m.byHash) <= maxVerdicts {
			return
		}
		delete(m.byHash, other)
	}
}
