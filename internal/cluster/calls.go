package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/addresses"
)

// listCalls lists the Services that a pod's containers name, as namespace/name, within partBytes.
//
// A pod that names more counts as calling every Service in its own namespace, and in each
// namespace that it names. If even those don't fit, the doubtful ones are left out first.
// So a pod never counts against an app in another namespace that it does not mention.
func listCalls(pod *corev1.Pod) []string {
	services, sure, doubtful := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for a := range addresses.InContainer(pod.Namespace, &c) {
			services[a.Service.String()] = true
			if whole := anyServiceIn(a.Service.Namespace); a.Doubtful {
				doubtful[whole] = true
			} else {
				sure[whole] = true
			}
		}
	}
	calls := thoseThatFit(slices.Sorted(maps.Keys(services)))
	if len(calls) < len(services) {
		return thoseThatFit(slices.Concat([]string{anyServiceIn(pod.Namespace)}, slices.Sorted(maps.Keys(sure)), slices.Sorted(maps.Keys(doubtful))))
	}
	return calls
}

// anyServiceIn is the entry in a list of calls that stands for a whole namespace.
func anyServiceIn(namespace string) string { return namespace + "/" }

// thoseThatFit returns the first calls, each once, that fit in partBytes with a space after each.
func thoseThatFit(calls []string) (kept []string) {
	room := partBytes
	for _, call := range calls {
		if slices.Contains(kept, call) {
			continue
		}
		if room -= len(call) + 1; room < 0 {
			break
		}
		kept = append(kept, call)
	}
	return kept
}

// callsOf reads the list that trimPod has left in a pod.
func callsOf(pod client.Object) []string {
	if HasEnded(pod.(*corev1.Pod)) {
		return nil
	}
	return strings.Fields(pod.GetGenerateName())
}

// ChangedCalls names the other namespaces whose Services a pod has begun or ceased to call.
func ChangedCalls(change Change) (namespaces []string) {
	var versions [2][]string
	for i, pod := range []client.Object{change.Old, change.New} {
		if pod != nil {
			versions[i] = callsOf(pod)
		}
	}
	if slices.Equal(versions[0], versions[1]) {
		return nil
	}
	for _, call := range slices.Concat(versions[:]...) {
		if namespace, _, _ := strings.Cut(call, "/"); namespace != change.Object().GetNamespace() {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// HardCoded names, in order and as namespace/name, the pods that have the address of one of a
// local app's Services in their environment or arguments. It leaves out the app's own pods,
// and those that have ended. A partial pod has no labels, so it is never taken for the app's own.
func (c *Cluster) HardCoded(ctx context.Context, app *catalog.App) (found []string, _ error) {
	if c.State(Pod) != Cached || c.State(Service) != Cached {
		return nil, errors.New("the broker has not read the cluster's pods and Services")
	}
	services := servicesOf(app)
	owners, err := c.ownSelectors(ctx, app, services)
	if err != nil {
		return nil, err
	}
	calls := map[string]bool{}
	for _, service := range services {
		calls[service.String()], calls[anyServiceIn(service.Namespace)] = true, true
	}
	for call := range calls {
		pods, err := c.List(ctx, Pod, client.MatchingFields{byCall: call})
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			selects := func(s labels.Selector) bool { return s.Matches(labels.Set(pod.GetLabels())) }
			if pod.GetNamespace() != app.Namespace || !slices.ContainsFunc(owners, selects) {
				found = append(found, client.ObjectKeyFromObject(pod).String())
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// servicesOf lists a local app's Services, with any that a deployment's hostname names.
func servicesOf(app *catalog.App) (services []client.ObjectKey) {
	for _, d := range app.Deployments {
		services = append(services, client.ObjectKey{Namespace: app.Namespace, Name: d.Service})
		for a := range addresses.Find(app.Namespace, "hostname", d.Hostname) {
			if !slices.Contains(services, a.Service) {
				services = append(services, a.Service)
			}
		}
	}
	return services
}

// ownSelectors select an app's own pods, among those in its namespace.
func (c *Cluster) ownSelectors(ctx context.Context, app *catalog.App, services []client.ObjectKey) ([]labels.Selector, error) {
	all := []labels.Selector{labels.Set{"app": app.Name}.AsSelector(), labels.Set{"app.kubernetes.io/name": app.Name}.AsSelector()}
	for _, key := range services {
		service, err := c.Get(ctx, Service, key)
		if err != nil {
			return nil, err
		}
		if service != nil && key.Namespace == app.Namespace && len(service.Service.Selector) > 0 {
			all = append(all, labels.SelectorFromSet(service.Service.Selector))
		}
	}
	return all, nil
}
