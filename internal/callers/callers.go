// Package callers says who may call an app through a gateway. Envoy Gateway's policy
// and the gate's rules are both made from this one value.
package callers

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/go-jose/go-jose/v4"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// The headers in which a gateway tells an app whose token it has checked.
const (
	IssuerHeader  = "X-Depbroker-Issuer"
	SubjectHeader = "X-Depbroker-Subject"
)

// Anywhere stands for every namespace of a cluster.
const Anywhere = "*"

// Audience is that of the tokens which an app's callers send.
func Audience(app string) string { return v1.Group + "/apps/" + app }

// An Issuer signs the tokens of one cluster's pods. Two clusters may give their
// issuers the same name, and then only the keys tell them apart.
type Issuer struct {
	// Name is the claim iss.
	Name string `json:"issuer"`
	// Keys is a JSON Web Key Set. Where no broker has fetched one, there is only KeysURL.
	Keys    string `json:"keys"`
	KeysURL string `json:"-"`
	// Namespaces are those whose tokens are taken, in order, or Anywhere alone.
	Namespaces []string `json:"namespaces"`
}

// AdmitsAll reports whether every namespace's tokens are taken.
func (i Issuer) AdmitsAll() bool { return slices.Equal(i.Namespaces, []string{Anywhere}) }

// Admits reports whether a namespace's tokens are taken.
func (i Issuer) Admits(namespace string) bool {
	_, listed := slices.BinarySearch(i.Namespaces, namespace)
	return listed || i.AdmitsAll()
}

// Allowed is who may call one app. An app's team can read it, so it names no Peer.
type Allowed []Issuer

// With adds an issuer, or its namespaces to one that has the same name and keys.
func (a Allowed) With(more Issuer) Allowed {
	at := slices.IndexFunc(a, func(i Issuer) bool { return i.Name == more.Name && i.Keys == more.Keys && i.KeysURL == more.KeysURL })
	if at < 0 {
		at, a = len(a), append(a, Issuer{Name: more.Name, Keys: more.Keys, KeysURL: more.KeysURL})
	}
	all := slices.Concat(a[at].Namespaces, more.Namespaces)
	if slices.Sort(all); slices.Contains(all, Anywhere) {
		all = []string{Anywhere}
	}
	a[at].Namespaces = slices.Compact(all)
	return a
}

// Everybody reports whether there is an issuer, and each one's tokens are taken from anywhere.
func (a Allowed) Everybody() bool {
	return len(a) > 0 && !slices.ContainsFunc(a, func(i Issuer) bool { return !i.AdmitsAll() })
}

// Nobody reports whether every token is refused.
func (a Allowed) Nobody() bool {
	return !slices.ContainsFunc(a, func(i Issuer) bool { return len(i.Namespaces) > 0 })
}

// The reasons for which PublicKeys fails.
var (
	ErrNoKeys     = errors.New("it is not a JSON Web Key Set with at least one key")
	ErrPrivateKey = errors.New("it holds a private key")
)

// PublicKeys returns a key set with nothing but its keys. They are sorted, so that an
// issuer which lists them in another order changes no policy.
func PublicKeys(text []byte) (string, error) {
	var set jose.JSONWebKeySet
	if json.Unmarshal(text, &set) != nil || len(set.Keys) == 0 {
		return "", ErrNoKeys
	}
	if slices.ContainsFunc(set.Keys, func(key jose.JSONWebKey) bool { return !key.IsPublic() }) {
		return "", ErrPrivateKey
	}
	slices.SortStableFunc(set.Keys, func(a, b jose.JSONWebKey) int { return cmp.Compare(a.KeyID, b.KeyID) })
	text, err := json.Marshal(set)
	return string(text), err
}
