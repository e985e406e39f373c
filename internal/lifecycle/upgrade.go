package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/store"
)

// Before format 3, a binding did not record which app it was given. Only a catalog
// can tell that from the address, so this part of the migration runs once there is one.

// RecordSides gives each such binding its Delivery.Apps. It can be repeated. One whose
// namespace has no room left stays as it is, and its side is deduced at each use.
func (r Rules) RecordSides(ctx context.Context) error {
	var writes errgroup.Group
	writes.SetLimit(writesAtOnce)
	unrecorded := func(b *store.Binding) bool { return b != nil && (b.Delivered.Apps == nil || b.Latest().Apps == nil) }
	record := func(s store.State) (store.State, error) {
		if old := s.Binding; unrecorded(old) {
			s.Binding = new(*old)
			if s.Binding.Delivered.Apps = r.Given(s.Instance, old, old.Delivered); old.Underway != nil {
				s.Binding.Underway = new(*old.Underway)
				s.Binding.Underway.Apps = r.Given(s.Instance, nil, *old.Underway)
			}
		}
		return s, nil
	}
	for found, err := range store.Scan(ctx, r.Store, store.Position{}) {
		if err != nil {
			return errors.Join(err, writes.Wait())
		}
		for _, b := range found.Bindings {
			if !unrecorded(b.Value) {
				continue
			}
			writes.Go(func() error {
				err := r.Store.Update(ctx, store.Ref{Key: found.Key, Binding: b.ID}, record)
				if _, full := errors.AsType[*store.LimitError](err); full {
					return nil
				}
				return err
			})
		}
	}
	return writes.Wait()
}

// deduce finds the apps whose addresses some credentials have. dropped are the apps
// that a Dependency named before, since its pods may still have the address of one.
func (s *Snapshot) deduce(in *store.Instance, dropped []string, d store.Delivery) []store.Given {
	given := []store.Given{}
	for _, a := range addressesIn(d.Credentials) {
		names := []string{a.App}
		if a.App == "" {
			names = append([]string{in.App}, dropped...)
		}
		if g := s.whose(in, names, a); g.App != catalog.BundleName && (len(given) == 0 || given[len(given)-1].App != g.App) {
			given = append(given, g)
		}
	}
	return given
}

// whose takes the app that has an address, or else its host. If two have it, that is
// the one that serves the consumer.
func (s *Snapshot) whose(in *store.Instance, names []string, a address) store.Given {
	onGateway := strings.HasSuffix(in.Plan, string(catalog.Gateway))
	for _, exact := range []bool{true, false} {
		for _, app := range s.candidates(in, names) {
			for _, e := range app.Endpoints() {
				switch {
				case e.Host != a.Hostname || onGateway != (e.Kind == catalog.Gateway), exact && e.Port != cmp.Or(a.TLSPort, a.Port):
				case a.App != "":
					return s.given(app, "")
				case exact:
					return s.given(app, e.Plan)
				default:
					return s.given(app, in.Plan)
				}
			}
		}
	}
	// The address has changed since, or its import is missing. A Service's name is in this cluster.
	given := store.Given{App: names[0], Side: store.Remote, Guessed: true}
	from := s.Peers.Offering(given.App, a.Hostname)
	if o := s.Catalog.Offering("", given.App); from != nil {
		given.Peer = from.Name
	} else if strings.Contains(a.Hostname+".", ".svc.") || onGateway && o != nil && o.Remote == nil {
		given.Side, given.Guessed = store.Local, false
	}
	if a.App == "" {
		given.Plan = in.Plan
	}
	return given
}

func (s *Snapshot) candidates(in *store.Instance, names []string) (apps []*catalog.App) {
	for _, name := range names {
		if o := s.Catalog.Offering(in.Namespace, name); o != nil && !o.IsBundle() {
			apps = append(apps, o.AppFor(ConsumerOf(in)))
		}
		if o := s.Catalog.Offering("", name); o != nil {
			apps = append(apps, o.Local, o.Remote)
		}
	}
	return slices.DeleteFunc(apps, func(app *catalog.App) bool { return app == nil })
}

// An address is an entry of a bundle's file or, with no App, a plan's uri.
type address struct {
	App, Hostname string
	Port, TLSPort int
}

// addressesIn sorts them by app. What it can't read has none.
func addressesIn(credentials json.RawMessage) []address {
	files, _ := bindings.Files(credentials)
	if uri, err := url.Parse(files["uri"]); err == nil && uri.Host != "" {
		port, _ := strconv.Atoi(uri.Port())
		return []address{{Hostname: uri.Hostname(), Port: port}}
	}
	var file struct{ Endpoints, PrivateEndpoints []address }
	_ = json.Unmarshal([]byte(files["cdappconfig.json"]), &file)
	return slices.SortedStableFunc(slices.Values(append(file.Endpoints, file.PrivateEndpoints...)), func(a, b address) int { return cmp.Compare(a.App, b.App) })
}

// AppsIn lists, sorted, the apps whose addresses a bundle's credentials hold.
func AppsIn(credentials json.RawMessage) (apps []string) {
	for _, a := range addressesIn(credentials) {
		apps = append(apps, a.App)
	}
	return slices.Compact(apps)
}
