package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/render"
)

// Rendered is what changes in the objects and files that are made from one app.
type Rendered struct {
	Namespace string   `json:"namespace,omitempty"` // none for what every bundle holds
	App       string   `json:"app"`
	Changes   []Change `json:"changes"`
}

// renderedChanges compares the output itself, field by field, so that a field which
// is added to an app or an object needs no code here.
func renderedChanges(from, to Side) (all []Rendered) {
	add := func(namespace, app string, changes []Change) {
		if len(changes) > 0 {
			all = append(all, Rendered{namespace, app, changes})
		}
	}
	add("", catalog.BundleName, from.everyBundle().to(to.everyBundle()))
	before, after := from.apps(), to.apps()
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, key := range slices.Sorted(maps.Keys(either)) {
		if was, is := before[key], after[key]; !sameApp(was, is) || !reflect.DeepEqual(from.issuers(was), to.issuers(is)) {
			add(either[key].Namespace, either[key].Name, slices.Concat(from.opened(is), from.documents(was).to(to.documents(is)), listChanges(was, is)))
		}
	}
	return all
}

// apps lists the side's apps by a key that is the same on both sides, even if an app's scope changes.
func (s Side) apps() map[string]*catalog.App {
	apps := map[string]*catalog.App{}
	for _, o := range s.snapshot.Catalog.Offerings() {
		for half, app := range []*catalog.App{o.Local, o.Remote} {
			if app == nil {
				continue
			}
			key := fmt.Sprintln(app.Namespace, app.Name, half)
			if apps[key] != nil {
				key += "copy" // a private one, in its original's namespace
			}
			apps[key] = app
		}
	}
	return apps
}

// issuers are those in an app's SecurityPolicy, which can change while the app does not.
func (s Side) issuers(app *catalog.App) callers.Allowed {
	if app == nil || app.Routing == nil || !app.Routing.EnforceAtGateway {
		return nil
	}
	return s.snapshot.Peers.Callers(app, nil, nil).Allowed
}

// documents are the fields of some objects, by each object's title.
type documents map[string]facts

func (d documents) to(after documents) (changes []Change) {
	for _, title := range union(slices.Collect(maps.Keys(d)), slices.Collect(maps.Keys(after))) {
		switch was, is := d[title], after[title]; {
		case was == nil:
			changes = append(changes, facts{}.to(facts{title: "present"})...)
		case is == nil:
			changes = append(changes, facts{title: "present"}.to(facts{})...)
		default:
			for _, c := range was.to(is) {
				c.Key = title + " " + c.Key
				changes = append(changes, c)
			}
		}
	}
	return changes
}

// documents gives all that is made from an app, but for what its plans tell.
func (s Side) documents(app *catalog.App) documents {
	d := documents{}
	if app == nil {
		return d
	}
	for _, e := range app.Endpoints() {
		if e.Port == 0 {
			d["h2c endpoint "+e.Plan] = s.endpointFacts(e)
		}
	}
	if app.Isolate { // its rules follow the bindings, which manifests don't have
		for _, service := range isolation.Services(app) {
			d["NetworkPolicy "+service.Name+render.PolicySuffix] = facts{}
		}
	}
	d.addGateway(*app, s.issuers(app))
	return d
}

func (d documents) addGateway(app catalog.App, issuers callers.Allowed) {
	app.Origin = catalog.Origin{} // errors name it, and it differs between the sides
	remote, _, err := render.RemoteApp(&app)
	if err != nil {
		return // it is on no gateway of this cluster
	}
	d["remote App"] = fieldsOf(remote)
	objects, err := render.Gateway(&app, render.DefaultParent(), issuers...)
	if err != nil {
		d["render error"+err.Error()] = facts{}
	}
	for _, object := range objects.All() {
		fields := fieldsOf(object)
		d[fields["kind"]+" "+fields["metadata.name"]] = fields
	}
}

// listChanges tells of the lists from which an app's own bundle is made. Their
// order alone changes no binding.
func listChanges(was, is *catalog.App) []Change {
	if was == nil || is == nil || is.Remote != nil {
		return nil
	}
	lists := func(app *catalog.App) facts {
		return facts{
			"bundle dependencies":         strings.Join(union(app.Dependencies), " "),
			"bundle optionalDependencies": strings.Join(union(app.OptionalDependencies), " "),
		}
	}
	return lists(was).to(lists(is))
}

// everyBundle gives what the side's environment puts into each bundle.
func (s Side) everyBundle() documents {
	fields := s.bundleWith(catalog.Ports{Port: 80})
	fields["tlsCAPath (with an app that has TLS)"] = s.bundleWith(catalog.Ports{TLSPort: 443})["tlsCAPath"]
	return documents{cdappconfig.Key: fields}
}

// bundleWith makes a bundle of one fixed app, so that only the environment can make it
// differ between the sides.
func (s Side) bundleWith(ports catalog.Ports) facts {
	app := catalog.App{Name: "app", Namespace: "app", Deployments: []catalog.Deployment{{Name: "api", Public: &ports}}}
	c, _ := catalog.New(catalog.Config{Apps: []catalog.App{app}, Environment: s.snapshot.Catalog.Environment()})
	bundle, _ := bindings.NewBundle(filters.Policies{}.View(c, ""), bindings.Needs{Required: []string{app.Name}})
	binding, _ := bundle.Bind(bindings.Parameters{}, s.snapshot.CA)
	files, _ := bindings.Files(binding.Credentials)
	return fieldsOf(json.RawMessage(files[cdappconfig.Key]))
}

// fieldsOf flattens an object's JSON, to keys such as spec.rules[0].name.
func fieldsOf(object any) facts {
	text, _ := json.Marshal(object) // our own types always encode
	var tree any
	_ = json.Unmarshal(text, &tree)
	fields := facts{}
	fields.add("", tree)
	return fields
}

func (f facts) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			f.add(strings.TrimPrefix(path+"."+key, "."), inner)
		}
	case []any:
		for i, inner := range value {
			f.add(fmt.Sprintf("%s[%d]", path, i), inner)
		}
	default:
		f[path] = cmp.Or(fmt.Sprint(value), `""`) // or else it would count as absent
	}
}
