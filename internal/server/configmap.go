package server

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/cluster"
)

// followCA keeps the CA as its ConfigMap has it, and calls tried after each look.
// A mounted ConfigMap would reach the broker a minute later.
func (c *Cluster) followCA(ctx context.Context, l *loop, tried func()) error {
	if c.CAConfigMap == "" {
		tried()
		return nil
	}
	always := func(cluster.Change) bool { return true }
	return c.OnChange(ctx, "ca", []*cluster.Kind{cluster.ConfigMap}, always, func(ctx context.Context) (time.Duration, error) {
		if c.State(cluster.ConfigMap) != cluster.Cached {
			return 0, nil
		}
		defer tried()
		ca, err := c.readCA(ctx)

		if err != nil {
			err = fmt.Errorf("--ca-configmap: %w (under the chart, check the values clusterCA.configMap and clusterCA.key)", err)
		}
		l.set(func(in *inputs) {
			in.ca.take(ca, err, "the CA cannot be read; the last good one stays, if there is one")
		})
		return 0, nil
	})
}

func (c *Cluster) readCA(ctx context.Context) (certs.Bundle, error) {
	key := types.NamespacedName{Namespace: c.Namespace, Name: c.CAConfigMap}
	var found corev1.ConfigMap
	if err := c.Cache.Get(ctx, key, &found); err != nil {
		return certs.Bundle{}, err
	}
	text, has := found.BinaryData[c.CAKey]
	if value, isText := found.Data[c.CAKey]; isText {
		text, has = []byte(value), true
	}
	if !has {
		return certs.Bundle{}, fmt.Errorf("the ConfigMap %s has no key %s", key, c.CAKey)
	}
	ca, err := certs.Parse(text)
	if err != nil {
		return ca, fmt.Errorf("the key %s of the ConfigMap %s %w", c.CAKey, key, err)
	}
	ca.Text = text
	return ca, nil
}
