package admission

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/manifest"
)

var kinds = []*cluster.Kind{cluster.App, cluster.CatalogPolicy, cluster.Dependency, cluster.Peer}

func (h *Webhook) judge(request *admissionv1.AdmissionRequest) (found manifest.Findings, _ error) {
	i := slices.IndexFunc(kinds, func(k *cluster.Kind) bool { return k.Group == request.Kind.Group && k.Kind == request.Kind.Kind })
	if i < 0 || request.Object.Raw == nil {
		return found, nil
	}
	text, err := textOf(kinds[i], request.Object.Raw)
	if err != nil {
		return found, err
	}
	found = check(text, request.Namespace)
	// An object that got in while the broker was away must not hold up a change
	// that the reader doesn't see, such as the removal of a finalizer.
	if old, err := textOf(kinds[i], request.OldObject.Raw); err == nil && old == text {
		found.Warnings, found.Errors = append(found.Errors, found.Warnings...), nil
	}
	if kinds[i] == cluster.Dependency && !h.dependencies {
		found.Warnings.Addf(catalog.Origin{}, "", "Dependencies are off, so this one gets no Secret; ask the platform team to set the chart's value dependencies.enabled, or --dependencies")
	}
	return found, nil
}

// textOf gives what the broker would read of an object, once it was stored.
func textOf(k *cluster.Kind, raw []byte) (string, error) {
	var object cluster.Object
	if err := object.UnmarshalJSON(raw); err != nil {
		return "", fmt.Errorf("the request's object is no %s", k.Kind)
	}
	k.Compact(&object)
	return object.Text, nil
}

func check(text, namespace string) manifest.Findings {
	var set manifest.Set
	set.ReadObject("", text)
	found := set.Findings
	for _, app := range set.Apps {
		env, _ := set.Environment("") // an App takes nothing from it
		_, more := app.Resolve(env, namespace)
		found.Add(more)
	}
	for _, o := range set.Privileged() { // a CatalogPolicy or a Peer
		found.Add(o.Findings)
	}
	for _, d := range set.Dependencies {
		found.Add(d.Findings)
		// With no apps, all that can be Invalid is the object itself.
		none, _ := catalog.New(catalog.Config{})
		_, _, err := (&lifecycle.Snapshot{Catalog: none}).Resolve(lifecycle.Declaration{Namespace: namespace, Name: d.Name, DependencySpec: d.Spec})
		if d.Errors == nil && lifecycle.KindOf(err) == lifecycle.Invalid {
			found.Errors = append(found.Errors, d.Problemf("spec", "%v", err))
		}
	}
	return found
}

// maxLines keeps a refusal short enough to read.
const maxLines = 20

// lines leave out the object's name, which kubectl prints.
func lines(problems catalog.Problems) (all []string) {
	for _, p := range problems {
		p.Origin = catalog.Origin{}
		all = append(all, lifecycle.Clip(p.String(), maxEchoBytes))
	}
	return humanize.Some(all, maxLines)
}
