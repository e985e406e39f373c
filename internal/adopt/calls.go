package adopt

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/addresses"
	"github.com/depbroker/depbroker/internal/manifest"
)

// A caller is a workload, and what changes in it.
type caller struct {
	*platform
	*manifest.Workload
	namespace string
	fixed     string // why none of its calls is converted, if none is

	containers []*container // those that change
	edits      int
	dependency string
}

// A setting is a variable or a command line, as one text.
type setting struct {
	name, text string
	hasPort    bool // in the variable NAME_PORT, which makes it a host whatever its name
	fields     []*field
	starts     []int // of each field in text
}

func settingOf(name string, fields ...*field) setting {
	s, texts := setting{name: name, fields: fields}, make([]string, len(fields))
	start := 0
	for i, f := range fields {
		texts[i], s.starts, start = f.Text, append(s.starts, start), start+len(f.Text)+1
	}
	s.text = strings.Join(texts, " ")
	return s
}

// A place is a part of one field's text.
type place struct {
	*field
	addresses.Span
}

func (s setting) place(span addresses.Span) place {
	i, exact := slices.BinarySearch(s.starts, span.Start)
	if !exact {
		i--
	}
	return place{s.fields[i], addresses.Span{Start: span.Start - s.starts[i], End: span.End - s.starts[i]}}
}

// A mention is an address of a Service that exists, and is not the workload's own.
type mention struct {
	addresses.Address
	setting
	*service
	next int // where the setting's next address starts
}

// scan reports whether anything in the workload changes.
func (c *caller) scan() bool {
	for i, list := range [][]manifest.Container{c.Pod.Spec.InitContainers, c.Pod.Spec.Containers} {
		for j := range list {
			before, k := c.edits, c.container(&list[j], c.PodPath()+[]string{"/initContainers/", "/containers/"}[i]+strconv.Itoa(j))
			if k.scan(); c.edits > before {
				c.containers = append(c.containers, k)
			}
		}
	}
	c.scanFiles()
	return c.edits > 0
}

// notCalled matches the names of variables and flags that list hosts for another purpose.
var notCalled = regexp.MustCompile(`(?i)no.proxy|allowed|cors|origins|advertise`)

func (k *container) scan() {
	var all []mention
	for _, f := range k.order {
		s, port := settingOf(f.name, f), k.variables[f.name+"_PORT"]
		s.hasPort = port != nil && port.written != ""
		if found := k.mentions(s, k.Name); found != nil {
			all, f.hasAddress = append(all, found...), true
		}
	}
	all = append(all, k.mentions(settingOf("", k.arguments...), k.Name)...)
	for _, m := range all {
		host := m.place(m.Host)
		if source := k.variables[host.From(host.Span)]; source != nil && slices.Contains(host.sources, source) {
			source.keep(k.obstacle(m))
		}
	}
	for _, m := range all {
		if ports := k.portsOf(m, all); !k.inherits(m, ports) {
			k.convert(m, ports)
		}
	}
}

// mentions tells calls from words that only happen to be a Service's name.
func (c *caller) mentions(s setting, container string) (all []mention) {
	name := s.name
	if s.hasPort {
		name += "_HOST"
	}
	for a := range addresses.Find(c.namespace, name, s.text) {
		if len(all) > 0 && !a.Doubtful {
			all[len(all)-1].next = min(all[len(all)-1].next, a.Host.Start)
		}
		host, called := a.Host.In(s.text), c.byName[a.Service]
		if called == nil && addresses.IsPodName(a.Service.Name) { // as in db-0.db
			called, a.Prefixed = c.byName[types.NamespacedName{Namespace: c.namespace, Name: a.Service.Namespace}], true
		}
		switch {
		case host != strings.ToLower(host): // the name of a shell's variable
		case notCalled.MatchString(s.name + " " + a.Key):
		case called == nil:
			// With one dot it may be a public name, and among other words it may be anything.
			isService := a.Announced && strings.Count(host, ".") != 1 && (a.Scheme != "" || a.Port.End > 0 || strings.Contains(host, ".svc"))
			if isService && container != "" && !secretWord.MatchString(s.name) && !s.place(a.Host).holdsPassword() {
				c.Unknown = append(c.Unknown, c.call(mention{Address: a, setting: s}, container))
			}
		case called.runs(c):
		case a.Announced || called.lists(a.Port.In(s.text)):
			all, called.named = append(all, mention{a, s, called, len(s.text)}), true
		}
	}
	return all
}

// lists reports whether a number is one of the Service's ports, of any protocol.
func (s *service) lists(number string) bool {
	_, found := s.at(number)
	for _, p := range s.Ports {
		found = found || strconv.Itoa(int(p.Port)) == number
	}
	return found
}

func (c *caller) call(m mention, container string) Call {
	call := Call{
		Namespace: c.namespace, Kind: c.Kind, Workload: c.Name, Container: container, Origin: c.Origin,
		Setting: cmp.Or(m.name, "args"), ConfigMap: m.fields[0].configMap, ServiceNamespace: m.Address.Service.Namespace, Service: m.Address.Service.Name,
	}
	if m.service != nil {
		call.ServiceNamespace, call.Service = m.key.Namespace, m.key.Name
	}
	call.Port, _ = strconv.Atoi(m.Port.In(m.text))
	return call
}

// inherits reports whether an address comes through $(VAR) from a variable that is a call itself.
func (k *container) inherits(m mention, p ports) bool {
	host := m.place(m.Host)
	source := k.variables[host.From(host.Span)]
	if source == nil || !source.hasAddress || source == host.field {
		return false
	}
	// A port that is written here, beside a host from there, would not follow.
	_, hostIsWhole := host.Written(host.Span)
	return !hostIsWhole || m.Port.End == 0 || len(p.written) > 0 && p.written[0].From(p.written[0].Span) != ""
}

// takesKept reports whether a place has the value of a variable that is a call, and is left alone.
func (k *container) takesKept(at place) bool {
	return slices.ContainsFunc(at.References, func(r addresses.Reference) bool {
		f := k.variables[r.Variable]
		return f != nil && f.hasAddress && f.kept != "" && r.Now.Start < at.End && at.Start < r.Now.End
	})
}

func (k *container) convert(m mention, p ports) {
	call, edits := k.call(m, k.Name), map[*field][]edit{}
	call.Port = cmp.Or(p.host.port.Called, call.Port)
	call.Left = cmp.Or(k.fixed, m.fixed, k.obstacle(m), m.place(m.Host).kept, p.problem)
	add := func(at place, t target, word string) {
		written, known := at.Written(at.Span)
		switch {
		case slices.ContainsFunc(at.edits, func(e edit) bool { return e.Span == written }): // a port that two hosts share
		case at.holdsPassword():
			call.Left = cmp.Or(call.Left, "the value holds a password; take that from a Secret with $(VAR), and adopt again")
		case !known || k.takesKept(at):
			call.Left = cmp.Or(call.Left, "the address is made from another variable's value")
		case at.configMap == "" && !addresses.ExpandsAfter(at.written[:written.Start]):
			call.Left = cmp.Or(call.Left, "it is inside a shell's $(...), where Kubernetes fills in no variable; put the address in env")
		case at.configMap != "" && len(at.written) > maxKey:
			call.Left = cmp.Or(call.Left, "the value is too long to copy out of its ConfigMap")
		default:
			call.Left, edits[at.field] = cmp.Or(call.Left, at.hidden, t.lacks()), append(edits[at.field], edit{written, t, word})
		}
	}
	add(m.place(m.Host), p.host, "host")
	for _, port := range p.written {
		add(port.place, port.target, "port")
	}
	if k.edits+1+len(p.written) > bindings.MaxKeys {
		call.Left = cmp.Or(call.Left, "the workload has more addresses than one Dependency has keys")
	}
	if call.Left == "" {
		for f, more := range edits {
			f.edits, k.edits = append(f.edits, more...), k.edits+len(more)
		}
		k.use(p.host)
		for _, port := range p.written {
			k.use(port.target)
		}
		call.Note = k.note(m, p)
	}
	k.Calls = append(k.Calls, call)
}

var (
	identity = regexp.MustCompile(`(?i)issuer|audience|origin([^a-z]|$)|server.?name|(^|[_-])sni([^a-z]|$)`)
	withTLS  = regexp.MustCompile(`(?i)verify[-_](full|identity)|(tls|ssl)(.enabled?)?=true`)
)

// obstacle says why a host must keep its spelling, if it must.
func (k *container) obstacle(m mention) string {
	respelt := m.Host.In(m.text) != m.key.Name+"."+m.key.Namespace+".svc"
	switch {
	case m.Prefixed || strings.Contains(m.Scheme, "srv"):
		return "it names one pod or an SRV record, and the broker gives only a Service's own name"
	case !respelt:
	case slices.Contains([]string{"https", "wss", "grpcs", "rediss", "amqps", "tls"}, m.Scheme) || k.asksForTLS(m):
		return "the certificate may lack the name " + m.key.Name + "." + m.key.Namespace + ".svc; write that name, and adopt again"
	case identity.MatchString(m.name + " " + m.Key):
		return "the value may be compared as text, so its spelling must stay"
	case slices.ContainsFunc([]string{"HTTP_PROXY", "http_proxy"}, func(name string) bool { return k.variables[name] != nil }):
		return "the container has a proxy, whose NO_PROXY may lack the Service's full name; write that name, and adopt again"
	}
	return ""
}

// asksForTLS looks in the setting, and in the variables whose names start as its own does.
func (k *container) asksForTLS(m mention) bool {
	stem := hostEnding.ReplaceAllString(m.name, "")
	return withTLS.MatchString(m.text) || slices.ContainsFunc(k.order, func(f *field) bool {
		related := stem != "" && strings.HasPrefix(f.name, stem) || f.name == "PGSSLMODE" && m.lists("5432")
		return related && withTLS.MatchString(f.name+"="+f.Text)
	})
}

func (k *container) note(m mention, p ports) string {
	var notes []string
	if p.written == nil {
		notes = append(notes, "no port is written, so only the host will follow")
	}
	if f := m.fields[0]; f.path == "" && len(k.sharers[k.key(k.namespace, f.configMap)]) > 1 {
		notes = append(notes, "other workloads take the same ConfigMap, so this one may not use the key")
	}
	if k.Kind == "Job" {
		notes = append(notes, "a Job can't be changed, so delete it before you apply")
	}
	return strings.Join(notes, "; ")
}

var comment = regexp.MustCompile(`(?m)^\s*(#|//|;).*$`)

// scanFiles lists the calls in the ConfigMaps that the workload has as volumes.
func (c *caller) scanFiles() {
	var mounted []string
	for _, v := range c.Pod.Spec.Volumes {
		mounted = append(mounted, v.ConfigMap.Name)
		for _, source := range v.Projected.Sources {
			mounted = append(mounted, source.ConfigMap.Name)
		}
	}
	slices.Sort(mounted)
	for _, name := range slices.Compact(mounted) {
		files := c.configMaps[c.key(c.namespace, name)]
		for _, key := range slices.Sorted(maps.Keys(files)) {
			seen := map[Call]bool{}
			for _, m := range c.mentions(settingOf("", &field{Expansion: addresses.Expansion{Text: comment.ReplaceAllString(files[key], "")}, configMap: name}), "") {
				call := c.call(m, "")
				call.Setting, call.Left = key, "it is in a mounted file; a key of a Dependency can hold the whole file"
				if !seen[call] && !m.Doubtful {
					c.Calls, seen[call] = append(c.Calls, call), true
				}
			}
		}
	}
}
