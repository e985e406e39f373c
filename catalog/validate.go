package catalog

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/depbroker/depbroker/internal/names"
)

// Validate reports all that is wrong with a on its own. Fields are named as in
// an App manifest.
func (a App) Validate() Problems {
	v := validator{app: a}
	v.label("metadata.name", a.Name)
	if a.Name == BundleName {
		v.addf("metadata.name", "%q is reserved for the broker's own offering; choose another name", a.Name)
	}
	v.label("metadata.namespace", a.Namespace)
	switch a.Scope {
	case "", ScopeCluster, ScopeGranted, ScopeNamespace:
	default:
		hint := names.Hint(string(a.Scope), []string{string(ScopeCluster), string(ScopeGranted), string(ScopeNamespace)})
		v.addf("spec.scope", "%q is not Cluster, Granted or Namespace%s", a.Scope, hint)
	}
	v.deployments()
	v.routing()
	v.serves()
	return v.problems
}

type validator struct {
	app      App
	problems Problems
}

func (v *validator) addf(field, format string, args ...any) {
	v.problems.Addf(v.app.withDefaults().Origin, field, format, args...)
}

// under puts outer before the fields of the problems that check finds. Every load
// validates every app, so a field's name is made only once it has a problem.
func (v *validator) under(outer func() string, check func()) {
	first := len(v.problems)
	check()
	for i := first; i < len(v.problems); i++ {
		v.problems[i].Field = outer() + v.problems[i].Field
	}
}

func deploymentField(i int) func() string {
	return func() string { return fmt.Sprintf("spec.deployments[%d]", i) }
}

func (v *validator) label(field, value string) {
	switch {
	case value == "":
		v.addf(field, "is required")
	case !names.IsLabel(value):
		v.addf(field, "%q is not a DNS label; %s", value, names.LabelRule)
	}
}

func (v *validator) host(field, value string) {
	if !names.IsHost(value) {
		v.addf(field, "%q is not a DNS name or an IP address; give the host alone, with no scheme, port or path", value)
	}
}

func (v *validator) port(field string, port int) {
	if port < 0 || port > 65535 {
		v.addf(field, "%d is not a port; use 1 to 65535", port)
	}
}

func (v *validator) planName(deployment string, kind Kind) {
	if len(deployment)+len(kind) > names.MaxLabel && names.IsLabel(deployment) {
		v.addf(".name", "the plan name %q is over %d characters, for which service-catalog drops the whole catalog; shorten the deployment's name", deployment+string(kind), names.MaxLabel)
	}
}

func (v *validator) deployments() {
	seen := map[string]bool{}
	for i, d := range v.app.Deployments {
		v.under(deploymentField(i), func() { v.deployment(d, seen[d.Name]) })
		seen[d.Name] = true
	}
}

func (v *validator) deployment(d Deployment, repeated bool) {
	v.label(".name", d.Name)
	if repeated && d.Name != "" {
		v.addf(".name", "there is already a deployment %q; give each its own name", d.Name)
	}
	if d.Service != "" {
		v.label(".service", d.Service)
	}
	v.address(d)
	v.under(func() string { return ".public" }, func() { v.ports(d.Public) })
	v.under(func() string { return ".private" }, func() { v.ports(d.Private) })
	if d.Private != nil {
		v.planName(d.Name, Private)
	}
}

func (v *validator) address(d Deployment) {
	switch app := v.app.Name; {
	case d.Hostname != "":
		v.host(".hostname", d.Hostname)
	case d.Public == nil && d.Private == nil: // a worker has no address
	case v.app.Remote != nil:
		v.addf(".hostname", "is required, because the app runs in another cluster")
	case d.Service == "" && len(app+"-"+d.Name) > names.MaxLabel && names.IsLabel(app) && names.IsLabel(d.Name):
		v.addf(".name", "the default Service name %q is over %d characters, so no such Service can exist; name the Service or shorten the names", app+"-"+d.Name, names.MaxLabel)
	}
}

func (v *validator) ports(p *Ports) {
	if p == nil {
		return
	}
	if p.Port == 0 && p.TLSPort == 0 && p.H2CPort == 0 && p.H2CTLSPort == 0 {
		v.addf("", "has no port; set port or tlsPort")
	}
	v.port(".port", p.Port)
	v.port(".tlsPort", p.TLSPort)
	v.port(".h2cPort", p.H2CPort)
	v.port(".h2cTLSPort", p.H2CTLSPort)
	switch {
	case p.Protocol == "https" || p.Protocol == "grpcs":
		v.addf(".protocol", "write %s, and give the port as tlsPort", strings.TrimSuffix(p.Protocol, "s"))
	case p.Protocol != "" && !IsScheme(p.Protocol):
		v.addf(".protocol", "%.100q can't start a URI; write http, grpc, or a word in lower case such as redis or tcp", p.Protocol)
	}
}

// IsScheme reports whether a word can be a protocol.
var IsScheme = regexp.MustCompile(`^[a-z][a-z0-9+.-]{0,62}$`).MatchString

func (v *validator) serves() {
	if v.app.Remote == nil {
		return
	}
	for i, entry := range v.app.Remote.Serves {
		if namespace, name := splitServes(entry); !names.IsPattern(namespace) || !names.IsPattern(name) {
			hint := ""
			if strings.ToLower(entry) != entry {
				hint = ", in lower case"
			}
			v.addf(fmt.Sprintf("spec.remote.serves[%d]", i), "%q names no consumer; write app, namespace/app or *%s", entry, hint)
		}
	}
}
