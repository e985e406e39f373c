package lifecycle

import (
	"fmt"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/store"
)

// A Choice says which app of some name serves a consumer, if any.
type Choice struct {
	App *catalog.App
	// Awaits names the Peer whose import should serve it, and is not there. App is then nil,
	// or the local app if the consumer still has that.
	Awaits string
	// Unanswered says that the store has no reply from that peer.
	Unanswered bool
	// Wait says why App is the local one, though serves names the consumer.
	Wait serving.Wait
}

// Choose decides by the snapshot, and by what the consumer holds. Only serves moves a
// consumer back to the local app: its data may be gone from there, and an import can be
// missing for a moment, as after a lost store. One that holds the local app moves only
// when the remote one can take its calls.
func (s *Snapshot) Choose(view filters.View, name string, who catalog.Consumer, held []store.Given) (c Choice) {
	switch o := view.Offering(name); {
	case o == nil:
	case o.IsBundle():
		return c
	case o.Remote != nil || SideOf(o.Local) == store.Private:
		if c.App = o.AppFor(who); c.App == o.Remote && o.Local != nil && holdingOf(held, name).Side == store.Local {
			if c.Wait = s.Wait(o, who, held); c.Wait.Reason != "" {
				c.App = o.Local
			}
		}
		return c
	default:
		c.App = o.Local
	}

	holds := holdingOf(held, name)
	peer := s.Peers.Serving(name, who)
	switch from := s.Peers.Get(holds.Peer); {
	case peer != nil:
		c.Awaits, c.Unanswered = peer.Name, peer.ETag == ""
	case holds.Peer == "":
		return c
	case from == nil && c.App != nil: // the Peer is deleted, and so can't say that the consumer is to go back
		c.Awaits = holds.Peer
	case from != nil && (from.Unreadable || c.App == nil && from.MayOffer(name) && from.ETag == "" && !from.LeftOut):
		c.Awaits, c.Unanswered = holds.Peer, true
	default:
		return c
	}
	if holds.Side != store.Local {
		c.App = nil
	}
	return c
}

// Wait says why a consumer that holds a moving app's local side must not get the remote one yet.
func (s *Snapshot) Wait(o *catalog.Offering, who catalog.Consumer, held []store.Given) serving.Wait {
	wait := s.Targets[o.Name].Wait(o.Remote, who)
	for i := 0; who.FixedScheme && wait.Reason == "" && i < len(held); i++ {
		here, _ := o.Local.Endpoint(held[i].Plan)
		if there, found := o.Remote.Endpoint(held[i].Plan); found && held[i].App == o.Name && here.TLS != there.TLS {
			wait = serving.Wait{Reason: serving.KeysCannotSay, Message: "only one side has TLS, and no key tells the app which; use the placeholder uri, scheme or tls"}
		}
	}
	return wait
}

// holdingOf finds an app in what some bindings hold. If they differ, one that has moved counts.
func holdingOf(held []store.Given, app string) (found store.Given) {
	for _, g := range held {
		if g.App == app && found.Side != store.Remote {
			found = g
		}
	}
	return found
}

// refusal is for a Choice that awaits an import, and has no app.
func (c Choice) refusal(app string) *Error {
	e := refusef(NotImported, "%s is to be served from another cluster, which does not offer it now; ask the platform team", app)
	return e.because(c.reason(app)).ifUnanswered(c.Unanswered)
}

func (c Choice) reason(app string) string {
	if c.Unanswered {
		return fmt.Sprintf("the peer %s has not answered yet, so %s is not imported", c.Awaits, app)
	}
	return fmt.Sprintf("%s is not imported from the peer %s; mend that or, to send the consumer back, keep the Peer and take it out of serves", app, c.Awaits)
}
