package diff

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/query"
)

// A question holds all that decides how one plan changes for a namespace. It is a
// cache key, which most namespaces share.
type question struct {
	plan                      string
	before, after             *catalog.Offering // nil where the plan is hidden or absent
	servedBefore, servedAfter string
}

// serves yields the namespace and consumer patterns of a move in progress.
func serves(o *catalog.Offering) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if o.Local == nil || o.Remote == nil {
			return
		}
		for _, entry := range o.Remote.Remote.Serves {
			namespace, consumer, qualified := strings.Cut(entry, "/")
			if !qualified {
				namespace, consumer = "*", entry
			}
			if !yield(namespace, consumer) {
				return
			}
		}
	}
}

// served joins, with spaces, the patterns of a namespace's consumers that have moved.
func served(o *catalog.Offering, namespace string) string {
	var consumers []string
	for pattern, consumer := range serves(o) {
		if names.Match(pattern, namespace) {
			consumers = append(consumers, consumer)
		}
	}
	return strings.Join(consumers, " ")
}

func (c *comparison) answer(q question, namespace string) (found []*finding, err error) {
	switch {
	case q.before == nil:
		return []*finding{c.intern(exposed, listing(q.after, q.plan))}, nil
	case q.after == nil:
		return []*finding{c.intern(withdrawn, listing(q.before, q.plan))}, nil
	case sameButLabels(q.before, q.after):
		return nil, nil
	}
	consumers, err := newPartition(strings.Fields(q.servedBefore + " " + q.servedAfter))
	if err != nil {
		return nil, fmt.Errorf("the serves of %s: %w", q.after.Name, err)
	}
	changes, reached := map[string][]Change{}, map[string][]int{}
	for i, class := range consumers {
		who := catalog.Consumer{Namespace: namespace, Name: class.example}
		if differs := c.from.planFacts(q.before.AppFor(who), q.plan).to(c.to.planFacts(q.after.AppFor(who), q.plan)); differs != nil {
			key := fmt.Sprint(differs)
			changes[key], reached[key] = differs, append(reached[key], i)
		}
	}
	for key, classes := range reached {
		plan := Plan{App: q.after.Name, Plan: q.plan, Changes: changes[key]}
		if len(classes) < len(consumers) {
			plan.Consumers = &Consumers{}
			plan.Consumers.Unnamed, plan.Consumers.Named = consumers.describe(classes)
		}
		found = append(found, c.intern(changed, plan))
	}
	return found, nil
}

func listing(o *catalog.Offering, plan string) Plan {
	p := Plan{App: o.Name, Plan: plan}
	for _, app := range []*catalog.App{o.Local, o.Remote} {
		if app == nil {
			continue
		}
		if e, found := app.Endpoint(plan); found {
			p.URIs = append(p.URIs, e.URI())
		}
	}
	return p
}

func (s Side) planFacts(app *catalog.App, plan string) facts {
	if e, found := app.Endpoint(plan); found {
		return s.endpointFacts(e)
	}
	return facts{"side": string(query.SideOf(app))}
}

// endpointFacts gathers all that any binding can be told about an endpoint.
// TestEveryFieldIsCompared fails if an app gains a field that is lacking here.
func (s Side) endpointFacts(e catalog.Endpoint) facts {
	f := facts{"side": string(query.SideOf(e.App))}
	if e.Port == 0 {
		f["hostname"] = e.Host
	} else {
		v2 := bindings.NewV2(e, s.snapshot.CA)
		f["uri"], f["ca_certificate"], f["authenticated"] = v2.URI, v2.CACertificate, strconv.FormatBool(v2.Authenticated)
		if f.addRoutes(e); !e.Ports.OnHTTP() { // or else the uri says it
			f["tls"] = strconv.FormatBool(e.TLS)
		}
	}
	if p := e.Ports; p != nil {
		f["apiPaths"] = strings.Join(p.APIPaths, " ")
		for name, port := range map[string]int{"port": p.Port, "h2cPort": p.H2CPort, "h2cTLSPort": p.H2CTLSPort} {
			if port != 0 && (name != "port" || e.TLS) { // or else the uri has it
				f[name] = strconv.Itoa(port)
			}
		}
	}
	return f
}

func (f facts) addRoutes(e catalog.Endpoint) {
	routing := cmp.Or(e.App.Routing, &catalog.Routing{})
	for _, route := range slices.Concat(routing.Routes, routing.PublicRoutes) {
		if routed, err := e.Route(route.Path); err == nil {
			uri := routed.URI()
			if routed.Authenticated {
				uri += withToken
			}
			f["route "+route.Path] = uri
		}
	}
}

// addressOf gives only the host of an endpoint that has only h2c ports.
func addressOf(e catalog.Endpoint) string {
	if e.Port == 0 {
		return e.Host
	}
	return e.URI()
}
