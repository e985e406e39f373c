package tokens

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/singleflight"
)

const (
	keysPath    = "/openid/v1/jwks"
	keysPause   = time.Second // between two reads, however many tokens name an unknown key
	keysTimeout = 5 * time.Second
)

// Algorithms are the ones that Kubernetes signs with.
var Algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512}

// clusterKeys are the public keys of the cluster's tokens. They only ever refuse
// a token: whether a signed one is still valid is for the API server to say.
type clusterKeys struct {
	get     func(context.Context) ([]byte, error)
	own     func() string // the broker's own token, if it has one
	log     *slog.Logger
	last    atomic.Pointer[keyList]
	reading singleflight.Group
}

// A keyList is the outcome of one read. After a failure it has the earlier keys.
type keyList struct {
	jose.JSONWebKeySet
	began, ended time.Time
	failed       bool
}

// ruleOut reports whether token is certainly not one that the cluster issued for us.
func (k *clusterKeys) ruleOut(ctx context.Context, token string) (bool, error) {
	parsed, claims := parse(token)
	if parsed == nil || len(claims.Audience) > 0 && !claims.Audience.Contains(Audience) {
		return true, nil
	}
	for arrived := time.Now(); ; {
		list := k.last.Load()
		if named := list.Key(parsed.Headers[0].KeyID); len(named) > 0 {
			return !signed(parsed, named), nil
		}
		switch {
		case list.failed && time.Since(list.ended) < keysPause:
			return false, nil // not every cluster publishes its keys
		case !list.failed && !list.began.Before(arrived):
			return !signed(parsed, list.Keys), nil // a token need not name its key
		}
		// The key may be new, so only a list that is younger than the request can tell.
		select {
		case <-k.reading.DoChan("", func() (any, error) { return nil, k.read(context.WithoutCancel(ctx), list) }):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// read replaces last, unless another read has done so since the caller looked.
func (k *clusterKeys) read(ctx context.Context, last *keyList) error {
	if k.last.Load() != last {
		return nil
	}
	time.Sleep(time.Until(last.began.Add(keysPause)))
	ctx, cancel := context.WithTimeout(ctx, keysTimeout)
	defer cancel()
	next := &keyList{began: time.Now()}
	text, err := k.get(ctx)
	if err == nil {
		err = json.Unmarshal(text, &next.JSONWebKeySet)
	}
	if err == nil && len(next.Keys) == 0 {
		err = errors.New("it lists no key")
	}
	// A cluster whose tokens are signed elsewhere may publish other keys than theirs.
	if own, claims := parse(k.own()); err == nil && strings.HasPrefix(claims.Subject, accountPrefix) && !signed(own, next.Keys) {
		err = errors.New("it lacks the key of the broker's own token")
	}
	if err != nil {
		next.JSONWebKeySet, next.failed = last.JSONWebKeySet, true
		if !last.failed {
			k.log.WarnContext(ctx, "the cluster's public keys cannot be read, so forged tokens go to the API server and can hold up good ones",
				"path", keysPath, "error", err.Error())
		}
	}
	next.ended = time.Now()
	k.last.Store(next)
	return err
}

// parse gives nil for what is no JWT. It checks no signature.
func parse(token string) (*jwt.JSONWebToken, jwt.Claims) {
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(token, Algorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		return nil, jwt.Claims{}
	}
	return parsed, claims
}

func signed(token *jwt.JSONWebToken, keys []jose.JSONWebKey) bool {
	return slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool { return token.Claims(key.Key) == nil })
}
