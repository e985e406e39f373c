package console

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
)

// peered is busy, with rbac imported from eu-west, which is failing, and exported to us-east.
func peered(t *testing.T) query.Platform {
	t.Helper()
	p := busy(t)
	p.Peers, _ = peers.NewSet(p.Catalog, []*peers.Peer{
		{Name: "us-east", Export: []filters.Entry{{Pattern: "rbac"}}, Spec: v1.PeerSpec{Tokens: &v1.Tokens{Issuer: "https://oidc.us.example.com"}}},
		{
			Name: "eu-west", Origin: catalog.Origin{File: "peers.yaml", Line: 3, Object: "Peer eu-west"},
			Spec:     v1.PeerSpec{Import: &v1.Import{URL: "https://eu.example.com/peers/us"}},
			Imported: map[string]*catalog.App{"rbac": p.Catalog.Offering("", "rbac").Remote}, Refused: catalog.Problems{{Message: "vault " + markup}},
		},
	})
	var err error
	p.PeerNotes, err = peers.OpenNotes(t.Context(), p.Store)
	must(t, err)
	then := time.Now().Add(-50 * time.Hour)
	must(t, p.PeerNotes.SaveContact(t.Context(), "eu-west", peers.Contact{Answered: then, Failing: then, Reason: "Refused", Error: markup}, nil))
	must(t, p.PeerNotes.SaveReport(t.Context(), "us-east", []peers.Dependent{{App: "rbac", Namespace: "shop", Consumer: "checkout", Plan: "api", Bindings: 1, Holds: "remote"}}))
	return p
}

func TestPagesShowPeers(t *testing.T) {
	p, asText := peered(t), strings.ReplaceAll(markup, "\n", " ")
	for _, c := range [][2]string{
		{"/peers", "eu-west import failing"},
		{"/peers", "Imported rbac From https://eu.example.com/peers/us Last good answer 2d2h ago Last error Refused: " + asText},
		{"/peers", "Refused vault " + asText},
		{"/peers", "us-east Exported rbac Issuer https://oidc.us.example.com Last report"},
		{"/apps/rbac", "checkout shop peer us-east api local local in us-east 1"},
		{"/graph?app=rbac", "checkout (consumer, in shop@us-east)"},
		{"/graph?namespace=shop@us-east", "2 nodes and 1 edge"},
		{"/moves/rbac", "add the consumer to spec.import.serves.rbac in peers.yaml:3: Peer eu-west"},
		{"/moves/checkout", "checkout is not moving yet"},
	} {
		w := send(p, http.MethodGet, c[0])
		if text := textOf(w); w.Code != http.StatusOK || !strings.Contains(text, c[1]) || strings.Contains(w.Body.String(), "<script") {
			t.Errorf("%s: want %q, got %d: %s", c[0], c[1], w.Code, text)
		}
	}
}
