package imports_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/internal/controller/imports"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/test/controllertest"
)

const (
	imported = `{.status.conditions[?(@.type=="Imported")]`
	state    = imported + ".status} " + imported + ".reason}"
	full     = state + " " + imported + ".observedGeneration} " + imported + ".message}"

	never   = "It has never answered, so nothing is imported."
	current = "The import is less than a minute old, and has 1 app."
)

func applyPeer(p *controllertest.Platform, name, spec string) {
	p.Apply(fmt.Sprintf("---\n{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: %s}, spec: {%s}}", name, spec))
}

func importing(app string) string {
	return `import: {url: "https://depbroker.eu.example.com/peers/us", secretName: eu, apps: [` + app + `], hostnames: ["*.eu.example.com"]}`
}

func offerOf(p *controllertest.Platform, apps ...string) *peers.Offer {
	var items []string
	for _, app := range apps {
		items = append(items, fmt.Sprintf(`{"apiVersion": "depbroker.dev/v1", "kind": "App", "metadata": {"name": %q},
			"spec": {"routing": {"hostname": "%[1]s.eu.example.com"}, "deployments": [{"name": "api", "hostname": "%[1]s.eu.example.com", "public": {"tlsPort": 443}}]}}`, app))
	}
	offer, err := peers.ReadOffer(strings.NewReader(`{"apiVersion": "depbroker.dev/v1", "kind": "AppList", "items": [` + strings.Join(items, ",") + "]}"))
	p.Must(err)
	return offer
}

func TestPeerSaysWhetherItsImportIsCurrent(t *testing.T) {
	p := controllertest.Start(t)
	notes := p.Broker.PeerNotes
	// The Platform loads offers only when a manifest changes, so they are saved first.
	p.Must(notes.SaveContact(t.Context(), "eu", peers.Contact{}, offerOf(p, "rbac")))
	p.Must(notes.SaveContact(t.Context(), "ap", peers.Contact{}, offerOf(p, "ledger", "extra")))
	p.Run(imports.Controller(notes, nil))
	applyPeer(p, "eu", importing("rbac"))
	p.Want("Unknown Asking 1 The peer is being asked.\n"+never, "peer/eu", full)

	t.Run("a note in the store is the only event", func(t *testing.T) {
		p := p.For(t)
		old := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
		const stays = "The last import, fetched at 2020-01-02T03:04:05Z, stays in service, with 1 app."
		// These stand for the replica that asks, which shares only the store with the leader.
		others, err := peers.OpenNotes(t.Context(), p.Broker.Store)
		p.Must(err)
		snapshot := p.Broker.Rules()
		for _, c := range []struct {
			contact peers.Contact
			want    string
		}{
			{peers.Contact{Reason: peers.NoCredentials, Error: "no Secret"}, "False NoCredentials 1 no Secret\n" + never},
			{peers.Contact{Answered: old}, "Unknown Asking 1 The peer is being asked.\n" + stays},
			{peers.Contact{Answered: old, Reason: peers.Unreachable, Error: "no route"}, "False Unreachable 1 no route\n" + stays},
			{peers.Contact{Answered: old, Reason: peers.Refused, Error: "401"}, "False Refused 1 401\n" + stays},
			{peers.Contact{Answered: old, Reason: peers.NotReady, Error: "503"}, "False NotReady 1 503\n" + stays},
			{peers.Contact{Answered: old, Reason: peers.BadReply, Error: "no JSON"}, "False BadReply 1 no JSON\n" + stays},
			{peers.Contact{Answered: time.Now().Add(time.Hour)}, "True Current 1 " + current}, // so that a slow machine can't make it overdue
		} {
			p.Must(others.SaveContact(t.Context(), "eu", c.contact, nil))
			p.Want(c.want, "peer/eu", full)
		}
		if p.Broker.Rules() != snapshot {
			t.Error("a new snapshot was published, so the notes were not the only event")
		}
	})

	t.Run("an answer becomes overdue with no event", func(t *testing.T) {
		p := p.For(t)
		p.Must(notes.SaveContact(t.Context(), "eu", peers.Contact{Answered: time.Now().Add(-58 * time.Second)}, nil))
		p.Want("Unknown Asking", "peer/eu", state)
	})

	t.Run("refused apps are named", func(t *testing.T) {
		p := p.For(t)
		p.Must(notes.SaveContact(t.Context(), "ap", peers.Contact{Answered: time.Now()}, nil))
		applyPeer(p, "ap", importing("ledger"))
		p.Want("True SomeRefused 1 "+current+"\ncluster: Peer ap: spec.import.apps: the peer also offers extra, which this list ignores", "peer/ap", full)
	})

	t.Run("an app that is not serving is named", func(t *testing.T) {
		p := p.For(t)
		offer := offerOf(p, "rbac")
		offer.Exports.Apps = map[string]serving.Export{"rbac": {Health: serving.Down(serving.NoEndpoints, "no pod is ready")}}
		p.Must(notes.SaveContact(t.Context(), "eu", peers.Contact{Answered: time.Now().Add(time.Hour)}, offer))
		p.Want("True Current 1 "+current+"\nrbac: The peer says that it is not serving (NoEndpoints).", "peer/eu", full)
	})

	t.Run("an entry of serves that matches no consumer is named", func(t *testing.T) {
		p := p.For(t)
		p.Must(notes.SaveContact(t.Context(), "sa", peers.Contact{Answered: time.Now().Add(time.Hour)}, offerOf(p, "stock")))
		p.App("stock", 8000, "")
		p.Apply("---\n{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: checkout}, spec: {dependencies: [stock], deployments: [{name: api, public: {port: 80}}]}}")
		applyPeer(p, "sa", strings.Replace(importing("stock"), "apps:", "serves: {stock: [chekout]}, apps:", 1))
		p.Want("True Current 1 "+current+"\n"+`stock: The entry "chekout" of serves matches no consumer; did you mean "checkout"?`, "peer/sa", full)
	})

	t.Run("a Peer that no longer imports has no condition", func(t *testing.T) {
		p := p.For(t)
		applyPeer(p, "eu", "export: [audit]")
		p.Want("2", "peer/eu", "{.metadata.generation}"+imported+".reason}")
	})
}
