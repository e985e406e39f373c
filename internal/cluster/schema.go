package cluster

import (
	"context"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Schema says which fields an installed CRD takes. Another project's older releases lack
// some, and the API server refuses to apply an object that has one of those.
type Schema struct {
	of      *Kind
	version string // the CRD's resource version
	fields  *apiextensionsv1.JSONSchemaProps
}

// Refresh makes s the schema of k. It asks the API server only if the CRD has changed.
func (s *Schema) Refresh(ctx context.Context, c *Cluster, k *Kind) error {
	key, cached := client.ObjectKey{Name: k.String()}, definitions.cached()
	if err := c.Cache.Get(ctx, key, cached); err != nil || s.of == k && s.version == cached.GetResourceVersion() {
		return IgnoreAbsent(err)
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := c.Client.Get(ctx, key, &crd); err != nil {
		return err
	}
	*s = Schema{of: k, version: cached.GetResourceVersion()}
	if validation, _ := apihelpers.GetSchemaForVersion(&crd, k.Version); validation != nil { // the kind is Absent without that version
		s.fields = validation.OpenAPIV3Schema
	}
	return nil
}

// Lacks reports whether the CRD is known to refuse a field, such as "spec.rules.name".
func (s *Schema) Lacks(field string) bool {
	at := s.fields
	for name := range strings.SplitSeq(field, ".") {
		if at != nil && at.Items != nil {
			at = at.Items.Schema
		}
		if at == nil || at.XPreserveUnknownFields != nil {
			return false
		}
		next, found := at.Properties[name]
		if !found {
			return true
		}
		at = &next
	}
	return false
}
