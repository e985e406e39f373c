package cluster

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/internal/render"
)

// GatewayKind says whose a Gateway is, by its class. The cache must hold both kinds.
func (c *Cluster) GatewayKind(ctx context.Context, ref gatewayv1.ParentReference) (render.GatewayKind, error) {
	gateway, err := c.GetUnstructured(ctx, Gateway, client.ObjectKey{Namespace: string(*ref.Namespace), Name: string(ref.Name)})
	if gateway == nil {
		return render.Missing, err
	}
	class, err := c.GetUnstructured(ctx, GatewayClass, client.ObjectKey{Name: textAt(gateway, "spec", "gatewayClassName")})
	if class == nil {
		return render.Missing, err
	}
	// Envoy Gateway's controller can be given another name, but its parameters keep their group.
	switch maker, _, _ := strings.Cut(textAt(class, "spec", "controllerName"), "/"); {
	case maker == Middleware.Group:
		return render.Traefik, nil
	case maker == SecurityPolicy.Group, textAt(class, "spec", "parametersRef", "group") == SecurityPolicy.Group:
		return render.Envoy, nil
	}
	return render.Other, nil
}

func textAt(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...)
	return text
}

// ProxiesOf names the namespace in which a Gateway's proxies run, unless they are told otherwise.
func (c *Cluster) ProxiesOf(ctx context.Context, ref gatewayv1.ParentReference) string {
	kind, _ := c.GatewayKind(ctx, ref) // a cache that has synced does not fail
	if kind == render.Envoy && c.Cache.Get(ctx, client.ObjectKey{Name: render.EnvoyNamespace}, &corev1.Namespace{}) == nil {
		return render.EnvoyNamespace
	}
	return string(*ref.Namespace)
}
