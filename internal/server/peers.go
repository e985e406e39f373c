package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers/importer"
)

// importing is the job that follows the peers.
func (c Config) importing(r *reloader) job {
	book := lifecycle.Of(r.broker).Book
	im := &importer.Importer{
		Book: book, Replicated: c.Broker.DatabaseURL != "", Log: r.log,
		Rules: func() *lifecycle.Rules { return lifecycle.Current(r.broker) },
		Load: func() {
			if c.Loader.Import(book.Offers()) {
				c.Loader.Reload(r.reloadCatalog)
			}
		},
	}
	if c.Cluster != nil {
		im.Secret = c.Cluster.readSecret
	}
	return func(ctx context.Context) error {
		im.Run(ctx)
		return nil
	}
}

// readSecret asks the API server, so that the right to that one Secret is enough.
func (c *Cluster) readSecret(ctx context.Context, name string) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var secret corev1.Secret
	switch err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: name}, &secret); {
	case err == nil:
		return secret.Data, nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no Secret %s in the namespace %s", name, c.Namespace)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("the broker may not read the Secret %s; add it to the chart's value peerSecrets", name)
	default:
		return nil, fmt.Errorf("reading the Secret %s: %w: %w", name, importer.ErrAway, err)
	}
}

// releasingPeers ends a peer's wait for a change once ctx ends, so that it doesn't hold up the stop.
func releasingPeers(ctx context.Context, inner http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/v1/exports") {
			waiting, release := context.WithCancel(r.Context())
			defer release()
			defer context.AfterFunc(ctx, release)()
			r = r.WithContext(waiting)
		}
		inner.ServeHTTP(w, r)
	})
}
