package controller

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
)

// MaxNote is the API server's limit for the text of an Event, in bytes.
const MaxNote = 1024

// RepeatEvents is half of the hour after which the API server deletes an Event.
const RepeatEvents = 30 * time.Minute

// Warn sends a warning Event about an object whose status is not ours to write.
func (e *Env) Warn(object runtime.Object, reason, action, note string) {
	e.Tell(object, corev1.EventTypeWarning, reason, action, note)
}

// Tell sends an Event of some type.
func (e *Env) Tell(object runtime.Object, kind, reason, action, note string) {
	// The recorder merges Events that differ only in their note.
	related := &corev1.ObjectReference{FieldPath: fmt.Sprintf("%.8x", sha256.Sum256([]byte(note)))}
	e.Events.Eventf(object, related, kind, reason, action, "%s", Clip(note, MaxNote))
}

// Clip keeps at most so many bytes, and no part of a character.
func Clip(s string, bytes int) string {
	return strings.ToValidUTF8(s[:min(len(s), bytes)], "")
}

// Conditions returns the conditions of these types in the status of one of our objects.
func Conditions(object *cluster.Object, types ...string) []metav1.Condition {
	return slices.DeleteFunc(slices.Clone(object.Status.Conditions), func(c metav1.Condition) bool { return !slices.Contains(types, c.Type) })
}

// Merge returns the wanted conditions, with the times of those that have kept
// their status, and whether they differ from the present ones.
func Merge(present, wanted []metav1.Condition) (merged []metav1.Condition, changed bool) {
	merged = slices.DeleteFunc(slices.Clone(present), func(c metav1.Condition) bool { return meta.FindStatusCondition(wanted, c.Type) == nil })
	changed = len(merged) != len(present)
	for _, c := range wanted {
		changed = meta.SetStatusCondition(&merged, c) || changed
	}
	return merged, changed
}

// Observed is what to write as an object's status.observedGeneration. Helm upgrades no CRD, and
// one that lacks the field would refuse the whole status. One that has it gives it a default.
func Observed(object *cluster.Object, generation int64) int64 {
	if object.Status.ObservedGeneration == 0 {
		return 0
	}
	return generation
}

// KeepConditions makes wanted an object's conditions of some types, which are all that
// a field manager owns. It writes nothing if the object has them already.
func (e *Env) KeepConditions(ctx context.Context, object *cluster.Object, manager string, wanted []metav1.Condition, types ...string) error {
	conditions, changed := Merge(Conditions(object, types...), wanted)
	if !changed {
		return nil
	}
	return e.ApplyStatus(ctx, object, manager, &v1.Status{Conditions: conditions})
}

// ApplyStatus makes status the part of an object's that a field manager owns, and
// leaves the parts of others. It conflicts if the object has changed since it was read.
func (e *Env) ApplyStatus(ctx context.Context, object *cluster.Object, manager string, status any) error {
	fields, err := json.Marshal(status)
	if err != nil {
		return err
	}
	if string(fields) == "{}" {
		fields = nil // an empty status would be stored as null, which the CRD refuses
	}
	target := metav1.PartialObjectMetadata{TypeMeta: object.TypeMeta}
	target.Namespace, target.Name, target.ResourceVersion = object.Namespace, object.Name, object.ResourceVersion
	patch, err := json.Marshal(struct {
		metav1.PartialObjectMetadata
		Status json.RawMessage `json:"status,omitempty"`
	}{target, fields})
	if err != nil {
		return err
	}
	// The reply has only metadata, and Ignore spares the API server a second parse that looks for repeated keys.
	// An apply refuses unknown fields anyway. Even a 404 is tried again: it may come from an API server that is starting.
	return e.Client.Status().Patch(ctx, &target, client.RawPatch(apitypes.ApplyPatchType, patch),
		client.FieldOwner(manager), client.ForceOwnership, client.FieldValidation(metav1.FieldValidationIgnore))
}
