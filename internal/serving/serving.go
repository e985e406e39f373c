// Package serving says whether calls can arrive at an app, and so whether a consumer
// may be moved to it. The controller in package health does the judging.
package serving

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/internal/callers"
)

// Health is an app's condition Serving. Its JSON is what one broker tells another, and part of the store's format.
type Health struct {
	Status  metav1.ConditionStatus `json:"serving"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message,omitempty"`
}

// The reasons of a Health.
const (
	Serving = "Serving"

	NoEndpoints      = "NoEndpoints"
	NoGateway        = "NoGateway"
	RouteRefused     = "RouteRefused"
	TokensNotChecked = "TokensNotChecked"
	Unreachable      = "Unreachable" // a remote app, from this broker

	Unseen  = "Unseen"  // the broker has no way to tell
	Pending = "Pending" // it is about to find out
)

// Up is the Health of an app at which calls can arrive.
func Up(message string) Health { return Health{metav1.ConditionTrue, Serving, message} }

// Down is that of one at which they can't.
func Down(reason, message string) Health { return Health{metav1.ConditionFalse, reason, message} }

// Unknown takes Unseen or Pending.
func Unknown(reason, message string) Health { return Health{metav1.ConditionUnknown, reason, message} }

// IsDown reports whether calls are known not to arrive.
func (h Health) IsDown() bool { return h.Status == metav1.ConditionFalse }

// And combines two parts of a call's way. The worse one counts.
func (h Health) And(other Health) Health {
	if h.rank() >= other.rank() {
		return h
	}
	return other
}

func (h Health) rank() int {
	switch {
	case h.IsDown():
		return 3
	case h.Reason == Pending:
		return 2
	case h.Status == metav1.ConditionUnknown:
		return 1
	}
	return 0
}

// An Export is what a broker tells a peer of an app, beside its manifest.
type Export struct {
	Health
	// Enforced says that the app asks its gateway to check tokens.
	Enforced bool `json:"enforced,omitempty"`
	// Narrow says that it is Granted or isolated.
	Narrow bool `json:"narrow,omitempty"`
	// Admits has the peer's namespaces that the gateway lets in, in order, or callers.Anywhere.
	// It is nil where the broker can't tell.
	Admits []string `json:"admits,omitzero"`
}

// Refuses reports whether the gateway keeps a namespace out, or its broker is about to say whether it does. e may be nil.
func (e *Export) Refuses(namespace string) bool {
	if e == nil || e.Admits == nil {
		return e != nil && e.Enforced && e.Reason == Pending
	}
	return !callers.Issuer{Namespaces: e.Admits}.Admits(namespace)
}

const maxMessage = 1000

// Checked returns what may be shown and compared of another broker's word.
func (e Export) Checked() Export {
	switch e.Message = fmt.Sprintf("%.*s", maxMessage, e.Message); {
	case e.Status == metav1.ConditionTrue:
		e.Reason = Serving
	case e.IsDown() && !slices.Contains([]string{NoEndpoints, NoGateway, RouteRefused, TokensNotChecked}, e.Reason):
		e.Reason = "NotServing" // a later release may know more reasons
	case !e.IsDown() && e.Reason != Pending:
		e.Health = Unknown(Unseen, e.Message)
	case !e.IsDown():
		e.Status = metav1.ConditionUnknown
	}
	slices.Sort(e.Admits)
	return e
}
