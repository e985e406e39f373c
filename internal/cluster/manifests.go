package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/source"
)

// settle lets the objects of one kubectl apply share a load.
const settle = 100 * time.Millisecond

// ListManifests reads every manifest once, from the API server.
func (c *Cluster) ListManifests(ctx context.Context) ([]*source.Object, error) {
	var objects []*source.Object
	for _, k := range Manifests {
		list, err := c.asJSON[k].ListWithContext(ctx, metav1.ListOptions{LabelSelector: k.label})
		if apierrors.IsNotFound(err) {
			if !k.required() {
				continue
			}
			err = errNoCRD
		}
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", k, err)
		}
		for _, manifest := range list.(*objectList).Items {
			k.Compact(manifest)
			objects = append(objects, parse(manifest))
		}
	}
	return objects, nil
}

func parse(o *Object) *source.Object {
	object := source.NewObject(source.Meta{
		Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: string(o.UID), Generation: o.Generation, Created: o.CreationTimestamp.Time,
	}, o.Text)
	object.Partial = IsPartial(o)
	return object
}

// WatchManifests gives load all the Manifests in the cache: first when every
// installed kind has been read, and then after each change, until ctx ends.
func (c *Cluster) WatchManifests(ctx context.Context, load func([]*source.Object)) error {
	loaded := manifestSet{}
	edited := func(change Change) bool { return versionOf(change.Old) != versionOf(change.New) }
	return c.OnChange(ctx, "manifests", Manifests, edited, func(ctx context.Context) (time.Duration, error) {
		time.Sleep(settle)
		next, err := loaded.next(func(k *Kind) ([]client.Object, State, error) {
			before := c.State(k)
			objects, err := c.List(ctx, k)
			if c.State(k) != before {
				return nil, Unread, nil
			}
			return objects, before, err
		})
		if err != nil || next == nil {
			return 0, err
		}
		if !next.confirm(loaded, func() (bool, error) { return c.installed(ctx, CatalogPolicy) }) {
			return retry, nil
		}
		load(next.objects())
		loaded = next
		return 0, nil
	})
}

// versionOf is "" for nil, and for a Service without our label.
func versionOf(object client.Object) string {
	if manifest, ok := object.(*Object); ok && manifest.Text != "" {
		return string(manifest.UID) + manifest.Text
	}
	return ""
}

// A manifestSet holds each kind's objects, by UID.
type manifestSet map[*Kind]map[string]parsed

type parsed struct {
	text   string
	object *source.Object
}

// next returns the current objects, and parses only what has changed. It returns nil
// if nothing has, or if a kind is not known: that is not the same as empty.
func (s manifestSet) next(list func(*Kind) ([]client.Object, State, error)) (manifestSet, error) {
	next, changed := manifestSet{}, false
	for _, k := range Manifests {
		objects, state, err := list(k)
		switch {
		case err != nil, state == Absent && k.required(), state == Unread && s[k] == nil:
			return nil, err
		case state == Unread:
			next[k] = s[k]
			continue
		}
		next[k] = make(map[string]parsed, len(objects))
		for _, o := range objects {
			uid, text := string(o.GetUID()), o.(*Object).Text
			if text == "" {
				continue
			}
			known := s[k][uid]
			if known.text != text {
				known, changed = parsed{text, parse(o.(*Object))}, true
			}
			next[k][uid] = known
		}
		changed = changed || s[k] == nil || len(next[k]) != len(s[k])
	}
	if !changed {
		return nil, nil
	}
	return next, nil
}

// confirm reports whether s may be loaded. Deleting a CRD deletes its objects, and the
// informer may see those deletions first. Policies must stay in force when their CRD goes, so
// this asks the API server for the CRD at the first load, and whenever a policy has gone.
func (s manifestSet) confirm(last manifestSet, installed func() (bool, error)) bool {
	gone := func(uid string) bool { return s[CatalogPolicy][uid].object == nil }
	if len(last) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(last[CatalogPolicy])), gone) {
		return true
	}
	yes, err := installed()
	return yes && err == nil
}

func (s manifestSet) objects() (all []*source.Object) {
	for _, objects := range s {
		for _, p := range objects {
			all = append(all, p.object)
		}
	}
	return all
}
