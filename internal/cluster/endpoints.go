package cluster

import (
	"context"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// byService indexes the EndpointSlices that have a ready endpoint.
const byService = "service"

// ServiceBehind names the Service of a cached EndpointSlice.
func ServiceBehind(slice client.Object) string { return slice.GetGenerateName() }

// trimEndpointSlice keeps the Service's name, and whether any endpoint is ready. The name
// goes in GenerateName, since a map of labels would take as much memory as all the rest.
func trimEndpointSlice(slice *discoveryv1.EndpointSlice) {
	ready := slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready })
	*slice = discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{
		Namespace: slice.Namespace, Name: slice.Name, ResourceVersion: slice.ResourceVersion, GenerateName: slice.Labels[discoveryv1.LabelServiceName],
	}}
	if ready {
		slice.Endpoints = oneEndpoint
	}
}

var oneEndpoint = []discoveryv1.Endpoint{{}}

func readyService(slice client.Object) []string {
	if slice.(*discoveryv1.EndpointSlice).Endpoints == nil {
		return nil
	}
	return []string{ServiceBehind(slice)}
}

// HasReadyEndpoint reports whether some pod, or other address, is ready behind a Service.
func (c *Cluster) HasReadyEndpoint(ctx context.Context, service client.ObjectKey) (bool, error) {
	ready, err := c.List(ctx, EndpointSlice, client.InNamespace(service.Namespace), client.MatchingFields{byService: service.Name})
	return len(ready) > 0, err
}
