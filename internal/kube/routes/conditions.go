package routes

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type withConditions struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

func conditionsOf(object *unstructured.Unstructured) []metav1.Condition {
	var typed withConditions
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed) // the API server has checked them
	return typed.Status.Conditions
}

func ours(conditions []metav1.Condition) []metav1.Condition {
	return slices.DeleteFunc(conditions, func(c metav1.Condition) bool { return c.Type != routesApplied && c.Type != policyRequired })
}

// report makes the plan's conditions the App's, and leaves those of others.
func (t *term) report(ctx context.Context, app *unstructured.Unstructured, p plan) error {
	conditions, changed := ours(conditionsOf(app)), false
	for _, kind := range []string{routesApplied, policyRequired} {
		if wanted := meta.FindStatusCondition(p.conditions, kind); wanted != nil {
			changed = meta.SetStatusCondition(&conditions, *wanted) || changed
		} else {
			changed = meta.RemoveStatusCondition(&conditions, kind) || changed
		}
	}
	if !changed {
		return nil
	}
	var typed withConditions
	typed.Status.Conditions = conditions
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
	if err != nil {
		return err
	}
	patch := &unstructured.Unstructured{Object: fields}
	patch.SetGroupVersionKind(app.GroupVersionKind())
	patch.SetName(app.GetName())
	patch.SetResourceVersion(app.GetResourceVersion())
	_, err = t.apps.in(app.GetNamespace()).ApplyStatus(ctx, app.GetName(), patch, force)
	return client.IgnoreNotFound(err)
}
