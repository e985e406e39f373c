package adopt

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/names"
)

// A service is a Service, and what becomes of it.
type service struct {
	manifest.Service
	key   types.NamespacedName
	ports []manifest.OfferedPort
	// plans are those that it has already, if it is labelled.
	plans []manifest.ServicePlan
	// fixed says why no call to it is converted, if none is.
	fixed string
	named bool // by some workload

	called []manifest.OfferedPort // by converted calls, if it has no plans
	app    string
	alone  bool // its app has one plan
}

// A target is one port of a Service.
type target struct {
	*service
	port manifest.OfferedPort
}

func (p *platform) addServices(all []manifest.Service) {
	p.byName = make(map[types.NamespacedName]*service, len(all))
	labelled := map[string][]*service{}
	for _, read := range all {
		s := &service{Service: read, key: p.key(read.Namespace, read.Name), ports: read.Offers(), app: read.App}
		if read.Namespace != "" {
			p.placed.Insert([2]string{"Service", read.Name})
		}
		if read.App != "" {
			s.plans, _ = read.Plans(read.Name, read.Listed) // one that the broker refuses gets its ports from here
		}
		switch earlier := p.byName[s.key]; {
		case earlier != nil && (!slices.Equal(earlier.ports, s.ports) || earlier.App != s.App):
			s.fixed = "the Service is declared more than once; pass what kustomize build prints"
		case s.ExternalName != "":
			s.fixed = "the Service is an ExternalName, so the app would get the external name"
		case s.plans == nil && !p.covers(s.key.Namespace):
			s.fixed = "the Service is in another namespace; adopt both together, or label it first"
		}
		if p.byName[s.key] = s; s.App != "" {
			labelled[s.App] = append(labelled[s.App], s)
		}
	}
	for app, claimants := range labelled {
		if slices.ContainsFunc(claimants, func(s *service) bool { return s.key.Namespace != claimants[0].key.Namespace }) {
			for _, s := range claimants {
				s.fixed = "Services in several namespaces are labelled as the app " + app + "; give each a name of its own"
			}
		}
	}
}

func (s *service) runs(c *caller) bool {
	return s.key.Namespace == c.namespace && len(s.Selector) > 0 && labels.SelectorFromValidatedSet(s.Selector).Matches(labels.Set(c.Pod.Metadata.Labels))
}

// at returns the port that callers reach under a number.
func (s *service) at(number string) (target, bool) {
	i := slices.IndexFunc(s.ports, func(p manifest.OfferedPort) bool { return strconv.Itoa(p.Called) == number })
	if i < 0 {
		return target{service: s}, false
	}
	return target{s, s.ports[i]}, true
}

// plan returns the name under which a Service that is labelled already offers a port, or "".
func (t target) plan() string {
	for _, plan := range t.plans {
		if cmp.Or(plan.TLS, plan.Plain) == t.port {
			return plan.Name
		}
	}
	return ""
}

// use records that a converted call has the port.
func (c *caller) use(t target) {
	if t.plans == nil && t.called == nil {
		c.services = append(c.services, t.service)
	}
	if t.plans == nil && !slices.Contains(t.called, t.port) {
		t.called = append(t.called, t.port)
	}
	if t.key.Namespace != c.namespace {
		c.Publishers = append(c.Publishers, t.key.Namespace)
	}
}

// reference is how keys name the port.
func (t target) reference() bindings.Reference {
	if t.alone {
		return bindings.Reference{App: t.app}
	}
	return bindings.Reference{App: t.app, Plan: t.plan()}
}

// nameApps gives each called Service its own name as its app's. Where several namespaces have
// that name, it adds the namespace, so that no caller gets another's Service.
func (p *platform) nameApps(declared []*manifest.App) {
	claims, plans := map[string]int{}, map[string]int{}
	for _, a := range declared {
		claims[a.Declared.Name]++
		plans[a.Declared.Name] += max(len(a.Declared.Deployments), 1)
	}
	for _, s := range p.services {
		if s.app == "" {
			claims[s.Name]++
		}
	}
	for _, s := range p.services {
		if s.app == "" {
			s.app = s.Name
			for n := 1; claims[s.app] > 1 || s.app != s.Name && claims[s.app] > 0 || s.app == catalog.BundleName; n++ {
				s.app = withSuffix(s.Name+"-"+s.key.Namespace, n)
			}
			claims[s.app] = max(claims[s.app], 1)
			plans[s.app]++
		}
		s.Listed = s.list()
		s.plans, _ = s.Plans(s.Name, s.Listed) // list has only what that takes
		plans[s.app] += len(s.plans) - 1
	}
	for _, s := range p.byName {
		s.alone = plans[s.app] == 1
	}
}

// withSuffix makes a DNS label of a name, which differs for each n from 1.
func withSuffix(name string, n int) string {
	suffix := ""
	if n > 1 {
		suffix = fmt.Sprint("-", n)
	}
	return strings.TrimRight(name[:min(len(name), names.MaxLabel-len(suffix))], "-") + suffix
}

// list gives the annotation for the ports that are called. It prefers a port's name, which
// outlasts a change of its number. An only port with no name needs none.
func (s *service) list() string {
	if len(s.ports) == 1 && s.ports[0].Name == "" {
		return ""
	}
	words := make([]string, len(s.called))
	for i, port := range s.called {
		if words[i] = port.Name; port.Name == "" || len(s.Name+"-"+port.Name) > names.MaxLabel {
			words[i] = strconv.Itoa(port.Port)
		}
	}
	return strings.Join(words, ",")
}

// lacks says why the broker could not offer the port, if it could not.
func (t target) lacks() string {
	switch {
	case t.plans != nil && t.plan() == "":
		return "the Service is labelled, and has no plan for this port; add it to the annotation " + manifest.PortsAnnotation
	case t.plans == nil && t.called != nil && !slices.Contains(t.called, t.port) && len(fmt.Sprint(t.Name, "-", t.port.Port)) > names.MaxLabel:
		return "the Service's name is too long for a second plan"
	}
	return ""
}
