package source

import "github.com/depbroker/depbroker/internal/manifest"

// Every load takes time and memory for each field, and teams write the manifests.
var (
	// namespaceLimit is for all the objects of a namespace that is no publisher.
	namespaceLimit = manifest.Size{Bytes: 2 << 20, Fields: 10_000}
	sourceLimit    = manifest.Size{Bytes: 16 << 20, Fields: 100_000}
)

// A quota is what one namespace's objects have used in a load. Last good versions have a
// limit of their own, so that shortening an object makes room for others at once.
// A nil quota has no limit.
type quota struct{ current, lastGood manifest.Size }

// admit gives a unit an error if its object doesn't fit. Call it for the oldest first.
func (q *quota) admit(u *unit) bool {
	if u.object.Partial {
		u.Errors.Addf(u.object.origin(), "", "the namespace has more objects than the broker keeps in memory, so this one was not read; delete some, and then change this one")
		return false
	}
	if q == nil || charge(&q.current, u.version) {
		return true
	}
	u.Errors.Addf(u.object.origin(), "", "with this object, the namespace is over its limit of %s; "+
		"delete or shorten some, or ask the platform team to make it a publisher", namespaceLimit)
	return false
}

func (q *quota) keeps(lastGood *version) bool { return q == nil || charge(&q.lastGood, lastGood) }

// charge adds an object's version to used, if it fits. An object with too many fields is
// still charged for its bytes, which bounds the time spent on parsing refused objects.
func charge(used *manifest.Size, v *version) (fits bool) {
	if used.Bytes+len(v.Object) <= namespaceLimit.Bytes {
		if v.fields == 0 {
			v.fields = v.set().Size.Fields
		}
		used.Bytes += len(v.Object)
		if used.Fields+v.fields <= namespaceLimit.Fields {
			used.Fields += v.fields
			return true
		}
	}
	v.parsed = nil
	return false
}
