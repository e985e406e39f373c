package importer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
)

func newBroker(t *testing.T) *core.Broker {
	return brokertest.Open(t, core.Config{}, web.Options{}).Broker
}

func withSecret(t *testing.T, url string, secret func() (map[string][]byte, error)) *link {
	return &link{target: target{peer: "eu", url: url + "/peers/us", secretName: "eu"}, Importer: &Importer{
		Broker: newBroker(t),
		Secret: func(context.Context, string) (map[string][]byte, error) { return secret() },
	}}
}

func TestAnIdlePeerIsAskedToWait(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var asked []string
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if asked = append(asked, fmt.Sprint(user, ":", password, " ", r.URL, " ", r.Header.Get("If-None-Match") != "")); len(asked) == 2 {
			stop()
		}
		_, _ = io.WriteString(w, `{"apiVersion": "depbroker.dev/v1", "kind": "AppList", "items": []}`)
	}))
	withSecret(t, peer.URL, func() (map[string][]byte, error) { return map[string][]byte{"password": []byte("p\n")}, nil }).keepAsking(ctx)
	peer.Close()
	if got := strings.Join(asked, ", "); got != "_peer-us:p /peers/us/v1/exports?wait=0 false, _peer-us:p /peers/us/v1/exports?wait=12 true" {
		t.Error(got)
	}
}

func TestWhichSecretIsSent(t *testing.T) {
	var data map[string][]byte
	var failure error
	l := withSecret(t, "", func() (map[string][]byte, error) { return data, failure })
	want := func(password, refusal string) {
		t.Helper()
		got, err := l.login(t.Context())
		if err == nil && got.password != password || err != nil && (refusal == "" || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("got %v, %v; want %q, %q", got, err, password, refusal)
		}
	}
	data = map[string][]byte{"password": []byte("ours"), "username": []byte("_cluster")}
	want("", "another username")
	data = map[string][]byte{"password": []byte("p"), "ca.crt": []byte("text")}
	want("", "the CA holds no PEM")
	data = map[string][]byte{"password": []byte("p"), "username": []byte("_peer-us")}
	want("p", "")
	data, failure = nil, ErrAway
	want("p", "")
	failure = io.EOF
	want("", "EOF")
}

func TestOneReplicaHasTheTurn(t *testing.T) {
	shared, now := newBroker(t), time.Now()
	a, b := &turn{Broker: shared, replica: "a"}, &turn{Broker: shared, replica: "b"}
	want := func(replica *turn, after time.Duration, holds bool) {
		t.Helper()
		if now = now.Add(after); replica.hold(t.Context(), true, now) != holds {
			t.Fatalf("%s does not say %v at %+v", replica.replica, holds, shared.PeerNotes.Turn())
		}
	}
	want(a, 0, false) // a claim is read back first
	want(b, 0, false)
	for range 20 {
		want(a, time.Second, true)
		want(b, 0, false)
	}
	want(b, turnLife+time.Second, false)
	want(b, tick, true)
	want(a, 0, false)
	b.giveUp(t.Context())
	want(a, tick, false)
	want(a, tick, true)
}
