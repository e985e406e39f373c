package store

import "context"

type guardKey struct{}

// WithGuard returns a context whose writes a store that replicas share makes only while
// guard returns nil. Canceling a context would not do: a process that was frozen runs on
// for a moment before any timer fires.
func WithGuard(ctx context.Context, guard func() error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// CheckGuard says why a write must not be made, or returns nil.
func CheckGuard(ctx context.Context) error {
	if guard, found := ctx.Value(guardKey{}).(func() error); found {
		return guard()
	}
	return nil
}
