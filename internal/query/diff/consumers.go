package diff

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

// Consumers are known from a broker's instances, from Dependencies in the files, from
// apps' manifests and from peers' reports. This file gets both sides' answers for each
// of those, and effectOn judges them all.

// Hits lists the instances and bindings of a broker that the change reaches. It never
// returns a nil list without an error.
func Hits(from, to Side, instances iter.Seq2[query.Instance, error]) ([]Hit, error) {
	hits, viewsOf := []Hit{}, bothViews(from, to)
	for in, err := range instances {
		if err != nil {
			return nil, err
		}
		record := in.Record()
		stored, views := record.Value, viewsOf(record.Base, in.Namespace)
		add := func(s standing, bindingID string, before, after answer) {
			if h := effectOn(s, before, after); h.Effect != "" {
				h.Who, h.BindingID, h.App, h.Plan, h.apps = in.Who, bindingID, in.App, in.Plan, slices.Concat(appsOf(to, stored, views), lifecycle.AppNames(stored, before.Delivery))
				hits = append(hits, h)
			}
		}
		if len(in.Bindings) == 0 && in.Failure == "" {
			s := unbound
			if in.Pending {
				s = pending
			}
			add(s, "", answer{refusal: from.snapshot.Check(views[0], stored)}, answer{refusal: to.snapshot.Check(views[1], stored)})
		}
		for _, b := range in.Bindings {
			parameters := lifecycle.StoredParameters(b.Parameters)
			before := from.follow(views[0], stored, parameters, answer{})
			add(bound, b.ID, before, to.follow(views[1], stored, parameters, before))
		}
	}
	slices.SortStableFunc(hits, byEffect)
	return hits, nil
}

// bothViews returns a function that gives a caller's views before and after the change.
func bothViews(from, to Side) func(base, namespace string) [2]filters.View {
	before, after := query.Views(from.snapshot), query.Views(to.snapshot)
	return func(base, namespace string) [2]filters.View {
		return [2]filters.View{before(base, namespace), after(base, namespace)}
	}
}

func (s Side) follow(view filters.View, in *store.Instance, p store.BindingParameters, last answer) (a answer) {
	a.Delivery, a.refusal = s.snapshot.Follow(view, in, p, last.Delivery)
	return a
}

func appsOf(s Side, in *store.Instance, views [2]filters.View) (apps []string) {
	if in.App != catalog.BundleName {
		return []string{in.App}
	}
	for _, view := range views {
		bundle, _ := s.snapshot.Bundle(view, in, nil) // only for its names; one that is refused has none
		for _, d := range bundle.Dependencies {
			apps = append(apps, d.Name)
		}
	}
	return apps
}

// dependencyHits lists the Dependencies in the files that the change reaches. One
// that the change deletes needs nothing any more.
func dependencyHits(from, to Side) (hits []Hit) {
	viewsOf := bothViews(from, to)
	for key, is := range to.declared {
		s, bindingID := bound, is.Ref().Binding
		was, existed := from.declared[key]
		if !existed {
			s, bindingID, was = added, "", is
		}
		views := viewsOf(is.Namespace, is.Namespace)
		old, before := from.resolve(views[0], was, answer{})
		if existed && before.refusal == nil && was.App == is.App {
			is.Chosen = old.Plan
		}
		in, after := to.resolve(views[1], is, before)
		if h := effectOn(s, before, after); h.Effect != "" {
			h.Who, h.BindingID, h.App, h.Plan, h.apps = query.WhoseIs(store.Record{Key: key, Value: in}), bindingID, in.App, in.Plan, appsOf(to, in, views)
			hits = append(hits, h)
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(byEffect(a, b), cmp.Compare(a.Dependency, b.Dependency)) })
	return hits
}

func (s Side) resolve(view filters.View, d lifecycle.Declaration, last answer) (*store.Instance, answer) {
	in, b, err := s.snapshot.Resolve(d, last.Apps...)
	if err != nil && lifecycle.KindOf(err) != lifecycle.MissingDependencies {
		return in, answer{last.Delivery, err}
	}
	return in, s.follow(view, in, b.Parameters, last)
}

// declaredConsumers goes by the manifests after the change: an app that no longer
// names a dependency does not need it. Remote apps are left out, because another
// cluster's broker serves their dependencies.
func declaredConsumers(from, to Side) (all []Declared) {
	viewsOf := bothViews(from, to)
	for _, o := range to.snapshot.Catalog.Offerings() {
		app := o.Local
		if app == nil {
			continue
		}
		who := catalog.Consumer{Namespace: app.Namespace, Name: app.Name}
		for _, name := range needsOf(app) {
			s := bound
			if !from.declares(who, name) {
				s = added
			}
			before, after := wholeApp(from, to, viewsOf(who.Namespace, who.Namespace), who, name)
			if h := effectOn(s, before, after); h.Effect != "" {
				all = append(all, Declared{h.Effect, who.Namespace, who.Name, name, !slices.Contains(app.Dependencies, name), h.Changes, h.Reason})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Declared) int {
		return cmp.Or(cmp.Compare(slices.Index(worstFirst, a.Effect), slices.Index(worstFirst, b.Effect)), cmp.Compare(a.Namespace, b.Namespace))
	})
	return all
}

func needsOf(app *catalog.App) []string { return union(app.Dependencies, app.OptionalDependencies) }

func (s Side) declares(who catalog.Consumer, name string) bool {
	o := s.snapshot.Catalog.Offering(who.Namespace, who.Name)
	return o != nil && o.Local != nil && slices.Contains(needsOf(o.Local), name)
}

// wholeApp answers a consumer that names an app and no plan, and so may use every plan.
func wholeApp(from, to Side, views [2]filters.View, who catalog.Consumer, name string) (before, after answer) {
	was, is := views[0].Access(who, name), views[1].Access(who, name)
	refusal := func(view filters.View, a filters.Access) error {
		// A consumer that a move leaves with no address has lost the app too.
		if !a.Allowed || a.Endpoints == nil && view.Offering(name).Plans != nil {
			return errors.New(a.Reason())
		}
		return nil
	}
	before.refusal, after.refusal = refusal(views[0], was), refusal(views[1], is)
	if before.refusal == nil && after.refusal == nil {
		edited := !sameApp(was.App, is.App)
		before.Delivery, after.Delivery = from.accessFacts(was, is, edited).delivery(), to.accessFacts(is, was, edited).delivery()
	}
	return before, after
}

// accessFacts has only the address of a plan that the other side lacks. It has every
// detail of the other plans, but only if the app was edited, since most apps are not.
func (s Side) accessFacts(own, other filters.Access, edited bool) facts {
	f := facts{}
	for _, e := range own.Endpoints {
		if !slices.ContainsFunc(other.Endpoints, func(o catalog.Endpoint) bool { return o.Plan == e.Plan }) {
			f[e.Plan] = addressOf(e)
		} else if edited {
			for key, value := range s.endpointFacts(e) {
				f[e.Plan+" "+key] = value
			}
		}
	}
	return f
}

// PeerHits adds to some hits those on the consumers that peers have reported.
func PeerHits(from, to Side, hits []Hit, reported iter.Seq2[query.Dependency, error]) ([]Hit, error) {
	for d, err := range reported {
		if err != nil {
			return nil, err
		}
		s := bound
		if d.Bindings == 0 {
			s = unbound
		}
		before, after := from.exportTo(d), to.exportTo(d)
		if after.refusal == nil && to.shutsOut(d) && (before.refusal != nil || !from.shutsOut(d)) {
			after.refusal = fmt.Errorf("the gateway checks tokens, and the Peer %s has no spec.tokens", d.Peer)
		}
		if after.refusal != nil {
			after.Delivery = before.Delivery
		}
		if h := effectOn(s, before, after); h.Effect != "" {
			h.Who, h.App, h.Plan = d.Who, d.App, d.Plan
			hits = append(hits, h)
		}
	}
	slices.SortStableFunc(hits, byEffect)
	return hits, nil
}

// shutsOut reports whether an exported app's gateway checks tokens, and knows no
// issuer of the consumer's cluster.
func (s Side) shutsOut(d query.Dependency) bool {
	return s.snapshot.Catalog.Offering("", d.App).Local.Routing.EnforceAtGateway && s.snapshot.Peers.Get(d.Peer).Spec.Tokens == nil
}

// exportTo gives what a peer's consumer is told of an app, or why it gets nothing.
func (s Side) exportTo(d query.Dependency) answer {
	if p := s.snapshot.Peers.Get(d.Peer); p == nil || !p.Exports(d.App) {
		return answer{refusal: fmt.Errorf("%s is not exported to %s", d.App, d.Peer)}
	}
	app := s.snapshot.Catalog.Offering("", d.App).Local
	gateway, _ := app.Endpoint(app.Routing.Deployment + string(catalog.Gateway)) // an exported app has one
	if d.Plan == gateway.Plan {
		return answer{Delivery: s.endpointFacts(gateway).delivery()}
	}
	public, found := app.Endpoint(app.Routing.Deployment)
	if !found || d.Plan != "" && d.Plan != public.Plan {
		return answer{refusal: errors.New("the gateway does not carry " + strings.TrimSuffix(d.App+"/"+d.Plan, "/"))}
	}
	f := s.endpointFacts(gateway)
	f["authenticated"] = strconv.FormatBool(gateway.Authenticated || public.Authenticated)
	if d.Plan == "" {
		f["plan"], f["apiPaths"] = public.Plan, strings.Join(public.Ports.APIPaths, " ")
	}
	return answer{Delivery: f.delivery()}
}
