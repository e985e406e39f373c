package core

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/depbroker/depbroker/internal/auth"
)

// unknownKey stands for the key of a store that is restored, or of an older format.
const unknownKey = "key-unknown"

// A KeySecret is where the pods of one broker share its key. Both methods write the key's file.
type KeySecret interface {
	KeySecret() (name string)
	FetchKey(_ context.Context, check func(auth.Key) error) error // if there is one, and it passes
	MakeKey(context.Context) error                                // unless another replica is first
}

// openKey reads the store's key, or makes the first. With any other key the
// broker would look healthy, and refuse every password.
func (b *Broker) openKey(ctx context.Context, config Config) (auth.Key, error) {
	path := auth.KeyPath(config.DataDir, config.KeyFile)
	old, err := b.Store.ClaimKey(ctx, "", "") // claims nothing
	if err != nil {
		return auth.Key{}, err
	}
	count, err := b.Store.Count(ctx)
	if err != nil {
		return auth.Key{}, err
	}
	shared, place, wayBack := config.KeySecret, path, "pass that key's file as --key-file"
	wrongKey := func(found, stored string) error {
		return fmt.Errorf("%s %s, but this store's passwords come from the key %s; %s, or, to change keys and end every password, "+
			"pass --replace-key %[3]s (under the chart, the values key.existingSecret and key.replaces)", place, found, stored, wayBack)
	}
	if shared != nil {
		place = "the Secret " + shared.KeySecret()
		wayBack = "delete any wrong one, and put your copy back with kubectl create secret generic " + shared.KeySecret() + " --from-file=key=FILE"
		// A replica claims the store after it has made the Secret, so that is read second.
		if err := shared.FetchKey(ctx, func(found auth.Key) error {
			if old != "" && old != found.Fingerprint() && old != config.ReplaceKey {
				return wrongKey("holds "+found.Fingerprint(), old)
			}
			return nil
		}); err != nil {
			return auth.Key{}, err
		}
	}
	_, err = os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case !missing:
	case old != "" && old != config.ReplaceKey:
		return auth.Key{}, wrongKey("does not exist", old)
	case old == "" && count.Instances > 0 && config.KeyFile != "" && config.ReplaceKey != unknownKey:
		return auth.Key{}, fmt.Errorf("%s does not exist, but this store has records; %s, "+
			"or, to make a new key and end every password, pass --replace-key %s", place, wayBack, unknownKey)
	case shared != nil:
		if err := shared.MakeKey(ctx); err != nil {
			return auth.Key{}, err
		}
	}
	key, created, err := auth.EnsureKey(path)
	if err != nil {
		return key, err
	}
	created = created || missing && shared != nil
	replaces := ""
	if old == config.ReplaceKey {
		replaces = old
	}
	stored, err := b.Store.ClaimKey(ctx, key.Fingerprint(), replaces)
	if err != nil {
		return key, err
	}
	if stored != key.Fingerprint() {
		if created { // and another replica came first
			return key, errors.Join(wrongKey("does not exist", stored), os.Remove(path))
		}
		return key, wrongKey("holds "+key.Fingerprint(), stored)
	}

	switch log := b.Log.With("file", path, "fingerprint", stored); {
	case old != "" && old != stored:
		log.WarnContext(ctx, "changed the key, which ends every password issued so far", "old", old)
	case created && count.Instances > 0:
		log.WarnContext(ctx, "made a new key for a store that has records, so no password issued so far works; "+
			"to go back, pass the old key as --key-file, and this fingerprint as --replace-key")
	case created:
		log.InfoContext(ctx, "made a new key, from which all passwords derive")
	case old == "" && count.Instances == 0:
		log.WarnContext(ctx, "starting with an empty store beside a key that was already there; unless this is the first start, "+
			"instances are lost and revoked passwords work again, so restore a backup")
	default:
		log.InfoContext(ctx, "key loaded")
	}
	return key, nil
}
