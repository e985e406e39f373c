package status

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/source"
)

// appsBeside names the Apps in the namespace of a Service whose spec has changed.
func appsBeside(ctx context.Context, env *controller.Env, service cluster.Change) []client.ObjectKey {
	if service.Old != nil && service.New != nil && reflect.DeepEqual(cluster.ServiceOf(service.Old), cluster.ServiceOf(service.New)) {
		return nil
	}
	return env.Keys(ctx, cluster.App, client.InNamespace(service.Object().GetNamespace()))
}

// An address is a port of a Service.
type address struct {
	service client.ObjectKey
	port    int
}

// addressesOf leaves out an endpoint with a hostname of its own, which names no Service.
func addressesOf(outcome source.Outcome) (all []address) {
	if outcome.App == nil {
		return nil
	}
	for e := range outcome.App.EachEndpoint {
		name := e.Deployment.Service
		if e.InCluster() && e.Port != 0 && e.Host == name+"."+outcome.Namespace+".svc" {
			all = append(all, address{client.ObjectKey{Namespace: outcome.Namespace, Name: name}, e.Port})
		}
	}
	return all
}

// serviceMissing returns a condition if an address of an app leads nowhere.
func serviceMissing(ctx context.Context, env *controller.Env, r report) ([]metav1.Condition, error) {
	var lines []string
	reason := "NoSuchPort"
	for _, a := range r.addresses {
		name := a.service.Name
		service, err := env.Get(ctx, cluster.Service, a.service)
		switch {
		case err != nil:
			return nil, err
		case service == nil:
			reason, lines = "NoSuchService", append(lines, fmt.Sprintf("The Service %s does not exist.", name))
		case service.Service.MayAnswerOn(a.port):
		case service.Service.Headless():
			lines = append(lines, fmt.Sprintf("The Service %s is headless, and has no targetPort %d. Callers connect straight to its pods, so give the App the targetPort.", name, a.port))
		default:
			lines = append(lines, fmt.Sprintf("The Service %s has no port %d.", name, a.port))
		}
	}
	if lines = slices.Compact(lines); lines == nil {
		return nil, nil
	}
	return []metav1.Condition{{
		Type: v1.ConditionServiceMissing, Status: metav1.ConditionTrue, Reason: reason, ObservedGeneration: r.conditions[0].ObservedGeneration,
		Message: strings.Join(lines[:min(len(lines), maxErrors)], " ") + " The app stays in the catalog, but calls to it will fail.",
	}}, nil
}
