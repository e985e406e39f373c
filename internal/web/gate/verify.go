package gate

import (
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/depbroker/depbroker/internal/auth/tokens"
)

// clockSkew is how far an issuer's clock may be ahead of ours. A new pod uses its
// token at once, and would otherwise be refused.
const clockSkew = time.Minute

// A verdict is what one app's rules say of a token that they verify.
type verdict struct {
	serial   uint64 // of those rules
	subject  string
	expires  jwt.NumericDate
	issuer   int32 // its index in those rules
	admitted bool
}

type claims struct {
	jwt.Claims
	Kubernetes struct {
		Namespace string `json:"namespace"`
	} `json:"kubernetes.io"`
}

func (c claims) validFor(audience string, now time.Time) bool {
	return c.Audience.Contains(audience) &&
		c.Expiry != nil && now.Before(c.Expiry.Time()) &&
		(c.NotBefore == nil || !now.Add(clockSkew).Before(c.NotBefore.Time()))
}

// verify asks every issuer that has the token's name, since two clusters may share one.
func (r *rules) verify(token string, now time.Time) (_ verdict, verified bool) {
	var c claims
	parsed, err := jwt.ParseSigned(token, tokens.Algorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&c) != nil || !c.validFor(r.audience, now) {
		return verdict{}, false
	}
	v := verdict{serial: r.serial, subject: c.Subject, expires: *c.Expiry}
	for at, i := range r.issuers {
		if i.name != c.Issuer || !signed(parsed, i.keys) {
			continue
		}
		verified, v.issuer, v.admitted = true, int32(at), i.admits(c.Kubernetes.Namespace)
		if v.admitted {
			break
		}
	}
	return v, verified
}

// signed tries the keys that the token names. Neither a token nor a key needs an id.
func signed(token *jwt.JSONWebToken, set *jose.JSONWebKeySet) bool {
	id := token.Headers[0].KeyID
	return slices.ContainsFunc(set.Keys, func(key jose.JSONWebKey) bool {
		return (id == "" || key.KeyID == "" || key.KeyID == id) && token.Claims(key.Key) == nil
	})
}
