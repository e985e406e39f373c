package keys

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/depbroker/depbroker/test/controllertest"
)

func keySet(key any, id string) []byte {
	text, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key, KeyID: id}}})
	return text
}

func TestOnlyGoodKeysOverVerifiedTLSAreKept(t *testing.T) {
	t.Parallel()
	public, private, _ := ed25519.GenerateKey(nil)
	var published atomic.Pointer[[]byte]
	published.Store(new(keySet(public, "first")))
	issuer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/keys":
			_, _ = w.Write(*published.Load())
		case "/private":
			_, _ = w.Write(keySet(private, "secret"))
		case "/huge":
			_, _ = w.Write(append(keySet(public, "huge"), strings.Repeat(" ", maxBytes)...))
		case "/plain":
			http.Redirect(w, r, "http://"+r.Host+"/keys", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(issuer.Close)
	p := controllertest.Start(t)
	point := func(path string) {
		p.Apply(fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: us}, spec: {tokens: {issuer: us, jwksURI: %q}}}", issuer.URL+path))
	}
	want := func(reason, cause, id string) {
		t.Helper()
		p.Want(reason+" "+p.Kubectl("get", "peer/us", "-o=jsonpath={.metadata.generation}"), "peer/us", "{.status.conditions[*].reason} {.status.conditions[*].observedGeneration}")
		message, set := p.Kubectl("get", "peer/us", "-o=jsonpath={.status.conditions[*].message}"), p.Broker.PeerNotes.Keys("us").Set
		if !strings.Contains(message, cause) || !strings.Contains(set, id) || id == "" && set != "" {
			t.Errorf("the Peer says %q, and the store has %q; want %q and the key %q", message, set, cause, id)
		}
	}
	run := func() func() { return p.Run(Controller(p.Broker.PeerNotes, issuer.Client().Transport)) }

	point("/keys")
	stop := p.Run(Controller(p.Broker.PeerNotes, &http.Transport{}))
	want("NoKeys", "certificate", "")
	stop()
	stop = run()
	want("Current", "", "first")

	t.Log("The last good keys outlast a bad answer and a restart, and a running broker follows a rotation.")
	stop()
	published.Store(new([]byte("{}")))
	run()
	want("LastGood", "not a JSON Web Key Set", "first")
	published.Store(new(keySet(public, "second")))
	want("Current", "", "second")

	for path, cause := range map[string]string{"/private": "private key", "/huge": "64 KiB", "/plain": "not https", "/missing": "404"} {
		point(path)
		want("NoKeys", cause, "")
	}
}
