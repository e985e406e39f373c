// Package adopt finds where a platform's workloads name its Services, and works out the labels,
// Dependencies and patches that have the broker supply those addresses. It does no I/O.
//
// A container keeps every value that it has, apart from how a Service's name is spelt. Where
// that can't be shown, the call is left alone, with the reason.
package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// Options say what to adopt.
type Options struct {
	DefaultNamespace string // of the objects that name none
	Namespace        string // if set, only its workloads and Services are changed
	ConfigMaps       bool   // the Dependencies write those, and no Secrets
}

// A Call is one place where a workload names a Service.
type Call struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Workload  string `json:"workload"`
	Container string `json:"container,omitempty"` // none for a mounted file
	// Setting is a variable's name, "args" for the command line, or a file's key.
	Setting   string         `json:"setting"`
	ConfigMap string         `json:"config_map,omitempty"` // that has the value
	Origin    catalog.Origin `json:"origin"`

	ServiceNamespace string `json:"service_namespace"`
	Service          string `json:"service"`
	Port             int    `json:"port,omitempty"` // 0 if it can't be told

	Left string `json:"left,omitempty"` // why it is not converted
	Note string `json:"note,omitempty"` // what to know of one that is
}

// A Result is what was found, and what would change. It holds no value of any setting.
type Result struct {
	Workloads int    `json:"workloads"`
	Calls     []Call `json:"calls"`
	// Unknown are the addresses of Services that are not among the manifests.
	Unknown []Call `json:"unknown"`
	// Unnamed are the Services, as namespace/name, that have no label and that no workload names.
	// Any callers of theirs have the address in their code or in a Secret, or are outside.
	Unnamed []string `json:"unnamed"`
	// Publishers are the namespaces whose Services are called from others.
	Publishers []string `json:"publishers"`
	Warnings   []string `json:"warnings"`

	callers  []*caller           // those that change
	services []*service          // those that are to be labelled
	placed   sets.Set[[2]string] // the kind and name of each object that names its namespace
}

// A platform is the manifests, by namespace and name.
type platform struct {
	Options
	Result
	byName     map[types.NamespacedName]*service
	configMaps map[types.NamespacedName]map[string]string
	secrets    map[types.NamespacedName]map[string]string
	bindings   sets.Set[types.NamespacedName] // what Dependencies write
	// sharers has the workloads that take all of a ConfigMap as their environment.
	sharers map[types.NamespacedName]sets.Set[*manifest.Workload]
}

func (p *platform) key(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(namespace, p.DefaultNamespace), Name: name}
}

func (p *platform) covers(namespace string) bool {
	return p.Namespace == "" || p.Namespace == namespace
}

// Find takes a Set that has ReadsWorkloads.
func Find(set *manifest.Set, options Options) *Result {
	p := &platform{
		Options: options, Result: Result{Calls: []Call{}, Unknown: []Call{}, placed: sets.New[[2]string]()},
		configMaps: map[types.NamespacedName]map[string]string{}, secrets: map[types.NamespacedName]map[string]string{},
		sharers: map[types.NamespacedName]sets.Set[*manifest.Workload]{},
	}
	p.addServices(set.Services)
	p.addSettings(set)
	copies := map[[3]string]int{}
	id := func(w *manifest.Workload) [3]string {
		return [3]string{w.Kind, p.key(w.Namespace, "").Namespace, w.Name}
	}
	for _, w := range set.Workloads {
		if copies[id(w)]++; w.Namespace != "" {
			p.placed.Insert([2]string{w.Kind, w.Name})
		}
	}
	for _, w := range set.Workloads {
		c := &caller{platform: p, Workload: w, namespace: id(w)[1]}
		switch {
		case !p.covers(c.namespace) || w.Owner == "CronJob":
			continue
		case w.Errors != nil:
			p.Warnings = append(p.Warnings, w.Errors[0].String()+"; this workload is passed over")
			continue
		case copies[id(w)] > 1:
			c.fixed = "the workload is declared more than once; pass what kustomize build prints"
		case w.Owner != "":
			c.fixed = "a " + w.Owner + " manages the workload, and would undo the change"
		}
		if p.Workloads++; c.scan() {
			p.callers = append(p.callers, c)
		}
	}
	p.nameApps(set.Apps)
	p.nameDependencies(set.Dependencies)
	for key, s := range p.byName {
		if !s.named && s.App == "" && p.covers(key.Namespace) {
			p.Unnamed = append(p.Unnamed, key.String())
		}
	}
	for _, list := range []*[]string{&p.Unnamed, &p.Publishers, &p.Warnings} {
		*list = sets.List(sets.New(*list...))
	}
	return &p.Result
}

func (p *platform) addSettings(set *manifest.Set) {
	seen := sets.New[[3]string]()
	for _, s := range set.Settings {
		key, all := p.key(s.Namespace, s.Name), p.configMaps
		if s.Kind == "Secret" {
			all = p.secrets
		}
		if id := [3]string{s.Kind, key.Namespace, key.Name}; !seen.Has(id) {
			all[key], seen = s.Data, seen.Insert(id)
		} else if !maps.Equal(all[key], s.Data) {
			all[key] = nil // there is no telling which is right
		}
	}
	p.bindings = sets.New[types.NamespacedName]()
	for _, d := range set.Dependencies {
		p.bindings.Insert(p.key(d.Namespace, cmp.Or(d.Spec.ConfigMapName, d.Spec.SecretName)))
		if name := d.Spec.ConfigMapName; name != "" { // its addresses are the broker's already
			p.configMaps[p.key(d.Namespace, name)] = map[string]string{}
			for key := range d.Spec.Keys {
				p.configMaps[p.key(d.Namespace, name)][key] = ""
			}
		}
	}
	for _, w := range set.Workloads {
		for _, c := range slices.Concat(w.Pod.Spec.InitContainers, w.Pod.Spec.Containers) {
			for _, from := range c.EnvFrom {
				key := p.key(w.Namespace, from.ConfigMapRef.Name)
				if p.sharers[key] == nil {
					p.sharers[key] = sets.New[*manifest.Workload]()
				}
				p.sharers[key].Insert(w)
			}
		}
	}
}

// nameDependencies gives each caller's its workload's name, unless that or its Secret's is taken.
func (p *platform) nameDependencies(existing []*manifest.Dependency) {
	taken := sets.KeySet(p.secrets).Union(sets.KeySet(p.configMaps)).Union(p.bindings)
	for _, d := range existing {
		taken.Insert(p.key(d.Namespace, d.Name+bindingSuffix))
	}
	for _, c := range p.callers {
		c.dependency = c.Name
		for n := 2; taken.Has(p.key(c.namespace, c.dependency+bindingSuffix)); n++ {
			c.dependency = fmt.Sprint(c.Name, "-", n)
		}
		taken.Insert(p.key(c.namespace, c.dependency+bindingSuffix))
	}
}

const bindingSuffix = "-binding"
