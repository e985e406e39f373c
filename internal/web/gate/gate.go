// Package gate tells a proxy whether a request's token may call an app. It knows
// nothing but the rules that the broker has left in ConfigMaps, so it works while
// the broker is down.
package gate

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/depbroker/depbroker/internal/auth/tokens"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/cluster"
)

// A Gate answers the checks of proxies. It is safe for concurrent use.
type Gate struct {
	namespace string // of the ConfigMaps
	informer  toolscache.SharedIndexInformer
	ready     atomic.Bool
	verdicts  verdicts
	log       *slog.Logger
}

// New returns a gate for the rules in c's namespace. It contacts nothing before Run.
func New(c *cluster.Cluster) (*Gate, error) {
	informer, err := c.NewConfigMapInformer(callers.RulesLabel)
	if err != nil {
		return nil, err
	}
	return following(informer, c.Namespace, c.Log)
}

func following(informer toolscache.SharedIndexInformer, namespace string, log *slog.Logger) (*Gate, error) {
	g := &Gate{namespace: namespace, informer: informer, verdicts: verdicts{byHash: map[tokenHash]verdict{}}, log: log}
	return g, informer.SetTransform(newParser(log).transform)
}

// Run follows the rules until ctx ends. The gate keeps the last ones after that,
// for the requests that are still under way.
func (g *Gate) Run(ctx context.Context) {
	go func() {
		if toolscache.WaitForCacheSync(ctx.Done(), g.informer.HasSynced) {
			g.ready.Store(true)
			g.log.InfoContext(ctx, "the gate has its rules", "namespace", g.namespace, "apps", len(g.informer.GetStore().ListKeys()))
		}
	}()
	g.informer.RunWithContext(ctx)
}

// ServeHTTP gives no answer a body, since a proxy passes a refusal on to the caller.
// It uses no ServeMux, which would redirect some paths that must be refused.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch target, isCheck := strings.CutPrefix(r.URL.Path, "/check/"); {
	case r.URL.Path == "/healthz":
	case r.URL.Path != "/readyz" && !isCheck:
		w.WriteHeader(http.StatusNotFound)
	case !g.ready.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case isCheck:
		g.check(w, g.rulesAt(target), bearer(r.Header))
	}
}

// rulesAt takes NAMESPACE/APP. An unknown app gets rules that verify no token, so that
// a stranger can't tell from the answer which apps exist.
func (g *Gate) rulesAt(target string) *rules {
	namespace, app, _ := strings.Cut(target, "/")
	stored, _, _ := g.informer.GetStore().GetByKey(g.namespace + "/" + callers.RulesName(app)) // the store is a map
	if r, known := stored.(*rules); known && r.appNamespace == namespace {
		return r
	}
	return &rules{}
}

func (g *Gate) check(w http.ResponseWriter, r *rules, token string) {
	switch v, verified := g.judge(r, token); {
	case !verified:
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	case !v.admitted:
		w.WriteHeader(http.StatusForbidden)
	default:
		header, values := w.Header(), []string{r.issuers[v.issuer].name, v.subject}
		header[callers.IssuerHeader], header[callers.SubjectHeader] = values[:1], values[1:]
		header["Date"] = nil // no proxy reads it, and it takes 3% of a check's time
	}
}

func (g *Gate) judge(r *rules, token string) (_ verdict, verified bool) {
	if len(token) > tokens.MaxBytes {
		return verdict{}, false
	}
	hash, now := hashOf(token), time.Now()
	if v, seen := g.verdicts.get(hash); seen && v.serial == r.serial {
		return v, now.Before(v.expires.Time())
	}
	v, verified := r.verify(token, now)
	if verified {
		g.verdicts.add(hash, v)
	}
	return v, verified
}

// bearer gives "" for a request with two Authorization headers, since the app might
// read the one that was not checked.
func bearer(header http.Header) string {
	values := header["Authorization"]
	if len(values) != 1 {
		return ""
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}
