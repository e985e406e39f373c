package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/names"
)

// UnknownPlan names the plan of an overridden app that the catalog lacks.
const UnknownPlan = "service"

// An Override gives an app, or one of its plans, another address.
type Override struct {
	App, Plan string

	url  url.URL // always with a port
	port int
}

// Overrides are applied in order.
type Overrides []Override

// ParseOverrides reads APP[/PLAN]=URL. It sorts the overrides that name a plan last, so
// that they win over one for the whole app.
func ParseOverrides(texts []string) (all Overrides, _ error) {
	for _, text := range texts {
		target, address, found := strings.Cut(text, "=")
		app, plan, hasPlan := strings.Cut(target, "/")
		if !found || !names.IsLabel(app) || hasPlan && !names.IsLabel(strings.TrimSuffix(plan, privateSuffix)) {
			return nil, errors.New("write APP=URL or APP/PLAN=URL, such as rbac=http://localhost:8000")
		}
		o := Override{App: app, Plan: plan}
		if err := o.setURL(address); err != nil {
			return nil, fmt.Errorf("%s: %w", target, err)
		}
		all = append(all, o)
	}
	slices.SortStableFunc(all, func(a, b Override) int { return min(len(a.Plan), 1) - min(len(b.Plan), 1) })
	return all, nil
}

func (o *Override) setURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return errors.New("the URL must start with a scheme such as http://, and have only a host, a port and a path")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if o.port, err = strconv.Atoi(port); err != nil || o.port < 1 || o.port > 65535 {
		return errors.New("the URL needs a port from 1 to 65535")
	}
	o.url = url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(u.Hostname(), strconv.Itoa(o.port)), Path: strings.TrimSuffix(u.Path, "/")}
	return nil
}

// Has reports whether any is for an app.
func (all Overrides) Has(app string) bool {
	return slices.ContainsFunc(all, func(o Override) bool { return o.App == app })
}

// Override changes addresses. It adds an app that the consumer asks for and the
// catalog lacks, and refuses any other unknown name, which is likely misspelt.
func (b *Bundle) Override(all Overrides) error {
	plans := map[string][]string{}
	apps := slices.Concat(b.Needs.Required, b.Needs.Optional)
	for _, s := range b.sides() {
		for _, e := range *s.v1 {
			plans[e.App], apps = append(plans[e.App], e.Name+s.suffix), append(apps, e.App)
		}
	}
	for _, o := range all {
		switch known := plans[o.App]; {
		case !slices.Contains(apps, o.App):
			return fmt.Errorf("%s is not among the dependencies; name it in --dependencies%s", o.App, names.Hint(o.App, apps))
		case known != nil && o.Plan != "" && !slices.Contains(known, o.Plan):
			return fmt.Errorf("%s has no plan %q, only %s", o.App, o.Plan, strings.Join(known, ", "))
		case known == nil:
			o.Plan = cmp.Or(o.Plan, UnknownPlan)
			b.add(o.App, o.Plan)
		}
		for _, s := range b.sides() {
			o.apply(s)
		}
	}
	return nil
}

// add makes a V1 entry with no address, unless the plan has one.
func (b *Bundle) add(app, plan string) {
	name, private := strings.CutSuffix(plan, privateSuffix)
	list, entry := &b.PrivateV1, cdappconfig.V1{App: app, Name: name}
	if !private {
		path := "/api/" + app + "-" + name + "/" // Clowder's default
		list, entry.APIPath, entry.APIPaths = &b.PublicV1, &path, []string{path}
	}
	if !slices.ContainsFunc(*list, func(e cdappconfig.V1) bool { return e.App == app && e.Name == name }) {
		*list = append(*list, entry)
	}
}

func (o Override) apply(s side) {
	for i, old := range *s.v1 {
		if old.App != o.App || o.Plan != "" && o.Plan != old.Name+s.suffix {
			continue
		}
		e := cdappconfig.V1{App: old.App, Name: old.Name, Hostname: o.url.Hostname(), Port: o.port, APIPath: old.APIPath, APIPaths: old.APIPaths}
		if o.url.Scheme == "https" {
			e.Port, e.TLSPort = 0, o.port
		}
		if (*s.v1)[i] = e; s.v2[e.App] == nil {
			s.v2[e.App] = map[string]bindings.V2{}
		}
		s.v2[e.App][e.Name] = bindings.V2{URI: o.url.String()}
	}
}
