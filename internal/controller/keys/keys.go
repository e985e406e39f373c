// Package keys fetches the keys of each Peer that gives a jwksURI, and keeps the last good
// ones in the store. A gateway gets them inline, because Envoy would not check whose
// certificate it is shown, and the gate must work while an issuer is away.
package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
)

const (
	fieldManager = "depbroker-keys"
	// period is well within the time for which an issuer publishes a key before it uses it.
	period   = 15 * time.Second
	timeout  = 5 * time.Second
	maxBytes = 64 << 10
)

// Controller asks through transport, which must verify certificates. Its keys are Peers' names.
func Controller(notes *peers.Notes, transport http.RoundTripper) controller.Controller {
	web := &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: staySecure}
	return controller.Controller{
		Name: "keys", For: cluster.Peer, All: allPeers, Parallel: 8,
		Start: func(env *controller.Env) controller.Reconciler {
			return (&fetcher{Env: env, notes: notes, web: web, began: time.Now()}).reconcile
		},
	}
}

// allPeers names those in files too.
func allPeers(ctx context.Context, env *controller.Env) []client.ObjectKey {
	all := env.Keys(ctx, cluster.Peer)
	for _, p := range env.Peers() {
		all = append(all, client.ObjectKey{Name: p.Name})
	}
	return all
}

type fetcher struct {
	*controller.Env
	notes *peers.Notes
	web   *http.Client
	began time.Time // this term as the leader

	attempts sync.Map // the last attempt of each Peer, by its name
}

type attempt struct {
	issuer, url string
	at          time.Time
	err         error
}

func (f *fetcher) reconcile(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
	p := s.Peers.Get(key.Name)
	if p == nil || p.KeysURL() == "" {
		f.attempts.Delete(key.Name)
		return 0, f.report(ctx, key)
	}
	stored, _ := f.attempts.Load(p.Name)
	last, _ := stored.(attempt)
	if last.issuer != p.Spec.Tokens.Issuer || last.url != p.KeysURL() || time.Since(last.at) >= period {
		next := attempt{issuer: p.Spec.Tokens.Issuer, url: p.KeysURL(), at: time.Now()}
		var set string
		set, next.err = f.fetch(ctx, next.url)
		if err := cmp.Or(ctx.Err(), f.save(ctx, p.Name, callers.Keys{Issuer: next.issuer, URL: next.url, Set: set})); err != nil {
			return 0, err
		}
		if next.err != nil && last.err == nil {
			f.Log.ErrorContext(ctx, "an issuer's keys cannot be fetched; the last good ones stay", "peer", p.Name, "error", next.err.Error())
		}
		last = next
		f.attempts.Store(p.Name, last)
	}
	return max(time.Millisecond, period-time.Since(last.at)), f.report(ctx, key, f.condition(p.Name, last.err))
}

// save keeps the last good keys after a failure, unless they came from another issuer or URL.
func (f *fetcher) save(ctx context.Context, peer string, keys callers.Keys) error {
	old := f.notes.Keys(peer)
	if keys.Issuer == old.Issuer && keys.URL == old.URL && (keys.Set == "" || keys.Set == old.Set && old.Fetched.After(f.began)) {
		return nil
	}
	if keys.Set != "" {
		keys.Fetched = time.Now().UTC()
	}
	return f.notes.SaveKeys(ctx, peer, keys)
}

func (f *fetcher) fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	reply, err := f.web.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %d", url, reply.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxBytes+1))
	if len(text) > maxBytes {
		err = fmt.Errorf("it is over the limit of %d KiB", maxBytes>>10)
	}
	var set string
	if err == nil {
		set, err = callers.PublicKeys(text)
	}
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", url, err)
	}
	return set, nil
}

func staySecure(next *http.Request, via []*http.Request) error {
	if next.URL.Scheme != "https" || len(via) > 3 {
		return errors.New("it redirects too often, or to a URL that is not https")
	}
	return nil
}

func (f *fetcher) condition(peer string, failure error) metav1.Condition {
	c := metav1.Condition{Type: v1.ConditionKeysFetched, Status: metav1.ConditionFalse}
	switch {
	case failure == nil:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Current", "The issuer's keys are less than a minute old."
	case f.notes.Keys(peer).Set != "":
		c.Reason, c.Message = "LastGood", failure.Error()+"\nThe last good keys stay in service."
	default:
		c.Reason, c.Message = "NoKeys", failure.Error()+"\nWith no keys, the gateway refuses this peer's tokens. For a private CA, give the keys as tokens.jwks."
	}
	c.Message = controller.Clip(c.Message, controller.MaxNote)
	return c
}

// report does nothing for a Peer that is in a file.
func (f *fetcher) report(ctx context.Context, key client.ObjectKey, wanted ...metav1.Condition) error {
	object, err := f.Get(ctx, cluster.Peer, key)
	if object == nil {
		return err
	}
	for i := range wanted {
		wanted[i].ObservedGeneration = f.Snapshot().Outcomes[string(object.GetUID())].Generation
	}
	return f.KeepConditions(ctx, object, fieldManager, wanted, v1.ConditionKeysFetched)
}
