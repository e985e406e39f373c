package lifecycle

import (
	"errors"
	"slices"
)

// An Answer is what a consumer asked for and what it got. It reports whether a later snapshot
// gives the same, without reading a manifest or the store. added names the apps that are new in
// that snapshot's catalog.
type Answer func(s *Snapshot, added []string) (holds bool)

// Settled is the Answer of a refusal that no snapshot can change.
func Settled(*Snapshot, []string) bool { return true }

// Granted returns the Answer of a binding under a base URL, or nil if it has no credentials today.
func Granted(base string, result Result) Answer {
	if result.Gone != nil {
		return nil
	}
	in, parameters, apps := result.Instance, result.Binding.Parameters, result.Delivery.Apps
	credentials := result.Delivery.Fingerprint()
	return func(s *Snapshot, _ []string) bool {
		today, err := s.Credentials(s.View(base, in.Namespace), in, parameters, apps...)
		return err == nil && today.Fingerprint() == credentials && slices.Equal(today.Apps, apps)
	}
}

// Answer returns that of what Declare made of d. It is nil if telling would take the
// credentials that d holds, as for a bundle that lacks one of its apps.
func (d Declaration) Answer(result Result) Answer {
	last := result.Gone
	switch {
	case last == nil:
		return Granted(d.Namespace, result)
	case result.Binding != nil && dependsOnWhatIsHeld(last):
		return nil
	}
	return func(s *Snapshot, added []string) bool {
		// Searching the whole catalog for a suggestion is slow, and only a new app can beat the last one.
		narrowed := *s
		narrowed.suggestOnly = append(append([]string{}, last.suggested...), added...)
		_, _, err := narrowed.Resolve(d)
		now, refused := errors.AsType[*Error](err)
		return refused && now.Kind == last.Kind && now.Message == last.Message
	}
}
