// Package secrets keeps the Secrets that service-catalog made current.
// service-catalog writes a binding's Secret once and never reads the binding
// again, so without this an app keeps calling a dependency's old address.
//
// The work starts from ServiceBindings, since a bind request names no Secret.
// Each Secret is read from the API server when its credentials have changed.
package secrets

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
)

// recheck finds a binding that another replica made from an older catalog.
const recheck = 5 * time.Minute

// Controller waits for service-catalog, which may be installed later, or never.
func Controller() controller.Controller {
	answers := &controller.Answers{Kind: cluster.ServiceBinding}
	return controller.Controller{
		Name: "secrets", For: cluster.ServiceBinding, Outdated: answers.Outdated, Parallel: 16,
		Watches: []controller.Watch{{Kind: cluster.ServiceInstance, Affects: bindingsOf}},
		Start: func(env *controller.Env) controller.Reconciler {
			answers.Clear()
			env.Log.Info("refreshing service-catalog's Secrets")
			return (&refresher{objects: env.Cache, secrets: env.Client, events: env.Events, log: env.Log, answers: answers}).reconcile
		},
	}
}

func bindingsOf(ctx context.Context, env *controller.Env, instance cluster.Change) (keys []client.ObjectKey) {
	bindings, _ := env.List(ctx, cluster.ServiceBinding, client.InNamespace(instance.Object().GetNamespace())) // it fails only as the kind's State changes, which queues everything again
	for _, binding := range bindings {
		if cluster.IsPartial(binding) || instanceName(binding.(*unstructured.Unstructured)) == instance.Object().GetName() {
			keys = append(keys, client.ObjectKeyFromObject(binding))
		}
	}
	return keys
}
