// Package gate tells a proxy whether a request's token may call an app. It knows
// nothing but the rules that the broker has left in ConfigMaps, so it works while
// the broker is down.
package gate

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/depbroker/depbroker/internal/auth/tokens"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/cluster"
)

// maxVerdicts bounds the tokens that are remembered. Any other is verified again.
const maxVerdicts = 20_000

// A Gate answers the checks of proxies. It is safe for concurrent use.
type Gate struct {
	namespace string // of the ConfigMaps
	informer  toolscache.SharedIndexInformer
	ready     atomic.Bool
	verdicts  *lru.Cache[[sha256.Size]byte, verdict] // by the token's hash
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
	verdicts, _ := lru.New[[sha256.Size]byte, verdict](maxVerdicts) // it refuses only a size below 1
	g := &Gate{namespace: namespace, informer: informer, verdicts: verdicts, log: log}
	return g, informer.SetTransform((&parser{log: log}).transform)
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

// Handler returns the gate's routes. No answer has a body, since a proxy passes a
// refusal on to the caller.
func (g *Gate) Handler() http.Handler {
	ok := func(http.ResponseWriter, *http.Request) {}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", g.onceReady(ok))
	mux.HandleFunc("/check/{namespace}/{app}", g.onceReady(g.check))
	return mux
}

func (g *Gate) onceReady(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !g.ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next(w, r)
	}
}

func (g *Gate) check(w http.ResponseWriter, r *http.Request) {
	switch v, verified := g.judge(r.PathValue("namespace"), r.PathValue("app"), bearer(r.Header)); {
	case !verified:
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	case !v.admitted:
		w.WriteHeader(http.StatusForbidden)
	default:
		w.Header().Set(callers.IssuerHeader, v.issuer)
		w.Header().Set(callers.SubjectHeader, v.subject)
	}
}

// judge treats an app that has no rules like a bad token, so that a stranger can't
// tell which apps exist.
func (g *Gate) judge(namespace, app, token string) (_ verdict, verified bool) {
	stored, _, _ := g.informer.GetStore().GetByKey(g.namespace + "/" + callers.RulesName(app)) // the store is a map
	r, known := stored.(*rules)
	if !known || r.appNamespace != namespace || token == "" || len(token) > tokens.MaxBytes {
		return verdict{}, false
	}
	hash, now := sha256.Sum256([]byte(token)), time.Now()
	if v, seen := g.verdicts.Get(hash); seen && v.serial == r.serial {
		return v, now.Before(v.expires)
	}
	v, verified := r.verify(token, now)
	if verified {
		g.verdicts.Add(hash, v)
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
