package server

import (
	"context"
	"errors"
	"time"

	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/store"
)

// watchStoreFile ends the process once a store on disk is damaged, and logs it once if its file goes.
func watchStoreFile(ctx context.Context, b *core.Broker) error {
	logged := false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		err := b.Store.Check()
		if errors.Is(err, store.ErrDamaged) {
			return err
		}
		if err != nil && !logged {
			b.Log.ErrorContext(ctx, "the store takes no writes", "error", err)
		}
		logged = err != nil
	}
}
