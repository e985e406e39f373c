package serving

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
)

// A Target is what is known of the remote half of a move. The zero Target holds nobody back.
type Target struct {
	// Imported says that a Peer brings the app.
	Imported bool
	// Export is nil unless the app is imported from a broker that says how it is.
	Export *Export
	// Reached is this broker's own check of the app's address. It is zero if there is none.
	Reached Health
	// Unchecked says that the operator takes the app's health on trust.
	Unchecked bool
	// Tokenless has each Dependency with a pod that mounts no token, where the gateway checks one.
	Tokenless Dependencies
	// PodsUnread says that Tokenless is not known yet.
	PodsUnread bool
}

// Dependencies is a set of them, by namespace and name.
type Dependencies map[types.NamespacedName]bool

// A Wait says why a consumer that serves names keeps the local app. The zero Wait is none.
type Wait struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// The reasons of a Wait.
const (
	TargetNotServing  = "TargetNotServing"
	TargetUnreachable = "TargetUnreachable"
	NotAdmitted       = "NotAdmitted"
	NoToken           = "NoToken"
	KeysCannotSay     = "KeysCannotSay"
)

// WaitReasons has them all, in the order in which they count.
var WaitReasons = []string{TargetNotServing, TargetUnreachable, NotAdmitted, NoToken, KeysCannotSay}

// Fault returns the Wait that holds for every consumer of a remote app.
func (t Target) Fault(app *catalog.App) Wait {
	if t.Unchecked {
		return Wait{}
	}
	wayOut := "set remote.unchecked: true"
	if t.Imported {
		wayOut = "add " + app.Name + " to the Peer's import.unchecked"
	}
	holds := func(h Health) bool { return h.IsDown() || h.Reason == Pending }
	switch {
	case t.Export != nil && holds(t.Export.Health):
		return Wait{TargetNotServing, fmt.Sprintf("the other cluster says %s: %s; to move anyway, as for an app that scales to zero, %s", t.Export.Reason, t.Export.Message, wayOut)}
	case holds(t.Reached):
		return Wait{TargetUnreachable, fmt.Sprintf("%s (if pods can reach what the broker can't, %s)", t.Reached.Message, wayOut)}
	}
	return Wait{}
}

// Wait says why a consumer that holds the local app must not get the remote one yet.
func (t Target) Wait(app *catalog.App, who catalog.Consumer) Wait {
	switch fault := t.Fault(app); {
	case fault.Reason != "":
		return fault
	case t.Export.Refuses(who.Namespace):
		return Wait{NotAdmitted, "the other cluster's gateway does not admit this namespace yet; if that lasts, check spec.tokens of the Peer there"}
	case who.Dependency != "" && t.PodsUnread:
		return Wait{NoToken, "the broker has not read its pods yet"}
	case t.Tokenless[types.NamespacedName{Namespace: who.Namespace, Name: who.Dependency}]:
		return Wait{NoToken, "the gateway requires a token, and a pod mounts no ServiceAccount token for the audience " + callers.Audience(app.Name)}
	}
	return Wait{}
}

// Health is the remote app's, by all that is known.
func (t Target) Health() Health {
	health := Unknown(Unseen, "the app runs in another cluster, whose broker does not report its health")
	if t.Export != nil {
		health = t.Export.Health
	}
	if t.Reached.Status != "" {
		return health.And(t.Reached)
	}
	return health
}
