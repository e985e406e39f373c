package filters

import (
	"fmt"

	"github.com/depbroker/depbroker/catalog"
)

// A Decision says whether a plan is visible, and why. The zero value denies.
type Decision struct {
	rule   rule
	app    *catalog.App // where an app's scope settled it
	policy *rules       // where a policy did
	match  *matcher
}

type rule int

const (
	undecided rule = iota
	unreadable
	unread
	anothersOwn
	replaced
	notGranted
	grantWithheld
	blacklisted
	notWhitelisted
	nothingToBundle

	shared // this rule and all after it allow
	whitelisted
	granted
	own
	bundled
)

// Allowed reports whether the caller may see and use the plan.
func (d Decision) Allowed() bool { return d.rule >= shared }

// NeedsGrant reports whether the plan is hidden because no policy grants it.
func (d Decision) NeedsGrant() bool { return d.rule == notGranted }

// Reason names the rule, with its policy, entry, file and line. It is for the
// operator: a caller must not learn that a hidden plan exists.
func (d Decision) Reason() string {
	switch d.rule {
	case unreadable:
		return fmt.Sprintf("a policy that may apply here has errors, and no good version (%s)%s", d.policy.origin, d.policy.because())
	case unread:
		return unreadError(d.policy).Error()
	case anothersOwn:
		return fmt.Sprintf("its scope is Namespace, and it lives in %s (%s)", d.app.Namespace, d.app.Origin)
	case replaced:
		return fmt.Sprintf("the namespace's own copy takes its place (%s)", d.app.Origin)
	case notGranted:
		return fmt.Sprintf("its scope is Granted, and no policy grants it here (%s)", d.app.Origin)
	case grantWithheld:
		return fmt.Sprintf("its scope is Granted, and the namespace is unknown, so it has no labels for the grant entry %s (%s)", d.match.entry, d.policy.originOf(d.match.entry))
	case blacklisted:
		return d.byEntry("blacklist")
	case notWhitelisted:
		return fmt.Sprintf("no entry of the whitelist matches it (%s)%s", d.policy.origin, d.policy.because())
	case shared:
		return fmt.Sprintf("its scope is Cluster, and no policy hides it (%s)", d.app.Origin)
	case whitelisted:
		return d.byEntry("whitelist")
	case granted:
		return d.byEntry("grant")
	case own:
		return fmt.Sprintf("it is the namespace's own app (%s)", d.app.Origin)
	case nothingToBundle:
		return "the bundle is listed only where an app is"
	case bundled:
		return "the bundle is listed wherever an app is, unless a blacklist has its exact name"
	default:
		return "no rule allows it"
	}
}

func (d Decision) byEntry(list string) string {
	return fmt.Sprintf("the %s entry %s matches it (%s)%s", list, d.match.entry, d.policy.originOf(d.match.entry), d.policy.because())
}
