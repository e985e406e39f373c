package diff

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

// An Effect is what a change does to a consumer.
type Effect string

// The effects.
const (
	Gone       Effect = "gone"       // a binding would have no credentials
	Unbindable Effect = "unbindable" // an instance with no binding could get none
	Stale      Effect = "stale"      // a binding would have other credentials
	Restored   Effect = "restored"   // a gone binding would have credentials again
	Released   Effect = "released"   // a pending bundle would complete
)

var worstFirst = []Effect{Gone, Unbindable, Stale, Restored, Released}

// A Hit is a binding, or an instance that has none, that the change reaches.
type Hit struct {
	Effect Effect `json:"effect"`
	query.Who
	BindingID string   `json:"binding_id,omitempty"`
	App       string   `json:"app"`
	Plan      string   `json:"plan"`
	Changes   []Change `json:"changes,omitempty"` // of a stale one, or of a gone bundle's other apps
	Reason    string   `json:"reason,omitempty"`  // of a gone or unbindable one

	apps []string // App, or a bundle's apps
}

// A Declared is an app whose manifest names a dependency that the change reaches.
type Declared struct {
	Effect    Effect   `json:"effect"`
	Namespace string   `json:"namespace"`
	Consumer  string   `json:"consumer"`
	App       string   `json:"app"`
	Optional  bool     `json:"optional"`
	Changes   []Change `json:"changes,omitempty"` // of a stale one
	Reason    string   `json:"reason,omitempty"`  // of a gone or unbindable one
}

// A standing is how far a consumer has got with its dependency before the change.
type standing int

const (
	bound   standing = iota
	unbound          // it has an instance, and no binding
	pending          // its bundle waits for a required app
	added            // the change itself declares the dependency
)

// An answer is what one side gives a consumer. With a refusal, it holds the
// credentials that the consumer is left with.
type answer struct {
	store.Delivery
	refusal error
}

// effectOn says what the change does to a consumer of any kind. The Hit has no Effect
// if the change does not reach it. A bundle that is gone on both sides can still be
// stale, because it follows the apps that it has.
func effectOn(s standing, before, after answer) Hit {
	lost := before.refusal == nil && after.refusal != nil
	regained := before.refusal != nil && after.refusal == nil
	worse := lost || losesMore(before.refusal, after.refusal)
	switch {
	case s == bound && worse:
		return Hit{Effect: Gone, Reason: lifecycle.Cause(after.refusal), Changes: changesBetween(before.Delivery, after.Delivery)}
	case s == bound && regained:
		return Hit{Effect: Restored}
	case s == bound && !bytes.Equal(before.Credentials, after.Credentials):
		return Hit{Effect: Stale, Changes: changesBetween(before.Delivery, after.Delivery)}
	case lost, s == added && worse:
		return Hit{Effect: Unbindable, Reason: lifecycle.Cause(after.refusal)}
	case s == pending && regained:
		return Hit{Effect: Released}
	}
	return Hit{}
}

// losesMore reports whether a bundle that lacked an app now lacks another, or can
// follow nothing at all.
func losesMore(errBefore, errAfter error) bool {
	before, _ := errors.AsType[*lifecycle.Error](errBefore)
	after, _ := errors.AsType[*lifecycle.Error](errAfter)
	if before == nil || after == nil || before.Kind != lifecycle.MissingDependencies {
		return false
	}
	return after.Kind != lifecycle.MissingDependencies ||
		slices.ContainsFunc(after.Missing, func(app string) bool { return !slices.Contains(before.Missing, app) })
}

func byEffect(a, b Hit) int {
	return cmp.Or(
		cmp.Compare(slices.Index(worstFirst, a.Effect), slices.Index(worstFirst, b.Effect)),
		cmp.Compare(a.Peer, b.Peer), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.App, b.App),
	)
}

// AddLive adds a broker's hits. A Dependency or a declared consumer that is among
// them is listed only there.
func (r *Report) AddLive(hits []Hit) {
	live := map[[2]string]bool{}
	for _, h := range hits {
		live[[2]string{h.Namespace, h.Dependency}] = true
	}
	r.Hits, r.Declared = hits, withoutHits(r.Declared, hits)
	r.Dependencies = slices.DeleteFunc(r.Dependencies, func(h Hit) bool { return live[[2]string{h.Namespace, h.Dependency}] })
	r.markLoss()
}

// withoutHits drops the consumers that hits already name with the same app.
func withoutHits(declared []Declared, hits []Hit) []Declared {
	listed := map[[3]string]bool{}
	for _, h := range hits {
		for _, app := range h.apps {
			listed[[3]string{h.Namespace, h.Consumer, app}] = true
		}
	}
	return slices.DeleteFunc(declared, func(d Declared) bool { return listed[[3]string{d.Namespace, d.Consumer, d.App}] })
}
