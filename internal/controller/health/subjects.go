package health

import (
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller/routes"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/source"
)

// A subject is all that the snapshot says of an app's health. A key has two if the local
// and the remote app of a move are in one namespace.
type subject struct {
	app    serving.App
	object source.Meta // zero for an app that is not in the cluster

	services         []string
	elsewhere        bool // some address is a hostname of its own, and no Service's
	routed, enforced bool
	exportedTo       []string
	target           serving.Health // of a remote app, as far as the snapshot has it
}

// equal must compare every field, or a change to that field would not be judged again.
func (is subject) equal(other subject) bool {
	return is.app == other.app && is.object == other.object && is.target == other.target &&
		is.elsewhere == other.elsewhere && is.routed == other.routed && is.enforced == other.enforced &&
		slices.Equal(is.services, other.services) && slices.Equal(is.exportedTo, other.exportedTo)
}

type index struct {
	of       *lifecycle.Rules
	subjects map[client.ObjectKey][]subject

	grouped   sync.Once // byService is built only when a Service or its endpoints change
	byService map[client.ObjectKey][]client.ObjectKey
}

func keyOf(app *catalog.App) client.ObjectKey {
	return client.ObjectKey{Namespace: app.Namespace, Name: app.Name}
}

// indexOf gives an empty one for no snapshot.
func (j *judge) indexOf(s *lifecycle.Rules) *index {
	if s == nil {
		return &index{}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.index == nil || j.index.of != s {
		j.index = newIndex(s)
	}
	return j.index
}

func newIndex(s *lifecycle.Rules) *index {
	declared := make(map[*catalog.App]source.Meta, len(s.Outcomes))
	for _, o := range s.Outcomes {
		// Several Services may make one app, and the first by name speaks for it.
		if other, taken := declared[o.App]; o.App != nil && (!taken || o.Name < other.Name) {
			declared[o.App] = o.Meta
		}
	}
	x := &index{of: s, subjects: make(map[client.ObjectKey][]subject, len(s.Catalog.Offerings()))}
	for _, o := range s.Catalog.Offerings() {
		for _, app := range []*catalog.App{o.Local, o.Remote} {
			if app != nil {
				is, key := subjectOf(s, app), keyOf(app)
				is.object = declared[app]
				x.subjects[key] = append(x.subjects[key], is)
			}
		}
	}
	return x
}

// appsBehind names the apps that have an address on a Service.
func (x *index) appsBehind(service client.ObjectKey) []client.ObjectKey {
	x.grouped.Do(x.groupByService)
	return x.byService[service]
}

func (x *index) groupByService() {
	x.byService = make(map[client.ObjectKey][]client.ObjectKey, len(x.subjects))
	for key, all := range x.subjects {
		for _, is := range all {
			for _, name := range is.services {
				service := client.ObjectKey{Namespace: key.Namespace, Name: name}
				x.byService[service] = append(x.byService[service], key)
			}
		}
	}
}

// has reports whether the catalog has an app, in any namespace.
func has(c *catalog.Catalog, app serving.App) bool {
	o := c.Offering(app.Private, app.Name)
	return o != nil && slices.ContainsFunc([]*catalog.App{o.Local, o.Remote}, func(half *catalog.App) bool { return half != nil && nameOf(half) == app })
}

func nameOf(app *catalog.App) serving.App {
	if app.Scope == catalog.ScopeNamespace {
		return serving.App{Name: app.Name, Private: app.Namespace}
	}
	return serving.App{Name: app.Name, Remote: app.Remote != nil}
}

func subjectOf(s *lifecycle.Rules, app *catalog.App) subject {
	is := subject{app: nameOf(app)}
	if app.Remote != nil {
		if is.target = (serving.Target{}).Health(); is.app.Remote {
			is.target = s.Targets[app.Name].Health()
		}
		return is
	}
	for e := range app.EachEndpoint {
		switch name := e.Deployment.Service; {
		case e.Kind == catalog.Gateway:
			is.routed, is.enforced = true, app.Routing.EnforceAtGateway
			fallthrough
		case e.Host == name+"."+app.Namespace+".svc":
			if !slices.Contains(is.services, name) {
				is.services = append(is.services, name)
			}
		default:
			is.elsewhere = true
		}
	}
	for _, p := range s.Peers.ExportedTo(app) {
		is.exportedTo = append(is.exportedTo, p.Name)
	}
	return is
}

// healthOf judges each part of a call's way to an app.
func (j *judge) healthOf(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey, is subject) (serving.Health, error) {
	if is.target.Status != "" {
		// The snapshot has an import's Health only while the app also runs here.
		if export := j.notes.Export(s.Peers, key.Name); export != nil && is.app.Remote && !s.Targets[key.Name].Imported {
			return export.Health, nil
		}
		return is.target, nil
	}
	health := serving.Up("each Service has a ready endpoint")
	if is.routed {
		health = j.frontOf(key, is)
	}
	if is.elsewhere || is.services == nil {
		health = health.And(serving.Unknown(serving.Unseen, "the broker can't check this app: it has no address, or one that is not a Service"))
	}
	for _, name := range is.services {
		behind, err := j.endpointsOf(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name})
		if err != nil {
			return health, err
		}
		health = health.And(behind)
	}
	return health, nil
}

func (j *judge) keepsRoutesOf(is subject) bool {
	return j.appliesRoutes && routes.MayOwn(is.object.Kind)
}

func (j *judge) frontOf(key client.ObjectKey, is subject) serving.Health {
	switch front, found := j.board.Fronts.Get(key); {
	case !j.keepsRoutesOf(is):
		return serving.Unknown(serving.Unseen, "the broker doesn't manage this app's HTTPRoutes, so it can't tell whether the gateway accepts them")
	case !found:
		return serving.Unknown(serving.Pending, "the broker has not looked at the app's routes yet")
	default:
		return front.Health
	}
}

func (j *judge) endpointsOf(ctx context.Context, key client.ObjectKey) (serving.Health, error) {
	service, err := j.Get(ctx, cluster.Service, key)
	if service == nil {
		return serving.Down(serving.NoEndpoints, "the Service "+key.Name+" does not exist"), err
	}
	if service.Service.ClusterIP == "" {
		return serving.Unknown(serving.Unseen, "the Service "+key.Name+" is an ExternalName"), nil
	}
	ready, err := j.HasReadyEndpoint(ctx, key)
	if !ready {
		return serving.Down(serving.NoEndpoints, "the Service "+key.Name+" has no ready endpoint"), err
	}
	return serving.Up(""), nil
}
