package gate

import (
	"crypto/sha256"
	"runtime"
	"sync"
	"weak"
)

// A pool keeps one copy of equal values, for as long as something else points to it.
// It is the package unique for values that can't be compared.
type pool[T any] struct {
	values sync.Map // weak.Pointer[T], by the hash of the value's text
}

// share returns the value that is already in use for text, or else fresh.
func (p *pool[T]) share(text string, fresh *T) *T {
	key := sha256.Sum256([]byte(text))
	if known, found := p.values.Load(key); found {
		if value := known.(weak.Pointer[T]).Value(); value != nil {
			return value
		}
	}
	entry := weak.Make(fresh)
	p.values.Store(key, entry)
	runtime.AddCleanup(fresh, func(entry weak.Pointer[T]) { p.values.CompareAndDelete(key, entry) }, entry)
	return fresh
}
