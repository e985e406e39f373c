package bindings

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// Keys are the keys that a consumer asks for, each with the template of its value.
//
// A placeholder is {word} or, in a bundle, {app:word} or {app/plan:word}. All other text
// stays, and so do ${word} and {{word}}, which other programs fill in. \{word} gives {word}.
type Keys map[string]string

// The limits of one binding's keys. Within them, its values fit in a Secret.
const (
	MaxKeys         = 100
	MaxKeyBytes     = 32 << 10 // of all names and templates
	MaxPlaceholders = 500
)

// Values are what the placeholders of one endpoint stand for.
type Values struct {
	V2
	TLS bool
}

var placeholders = []string{"uri", "scheme", "host", "port", "path", "tls", "authenticated", "ca_certificate"}

func (v Values) of(placeholder string) string {
	scheme, rest, _ := strings.Cut(v.URI, "://")
	path := ""
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		rest, path = rest[:i], rest[i:]
	}
	host, port, _ := net.SplitHostPort(rest) // a URI of ours always has both
	values := [...]string{v.URI, scheme, host, port, path, strconv.FormatBool(v.TLS), strconv.FormatBool(v.Authenticated), v.CACertificate}
	return values[slices.Index(placeholders, placeholder)]
}

// A Reference is an endpoint as keys name it. It is zero outside a bundle, and has no
// Plan for an app's default one.
type Reference struct{ App, Plan string }

// String gives "app" or "app/plan".
func (r Reference) String() string { return strings.TrimSuffix(r.App+"/"+r.Plan, "/") }

// A placeholder is some braces around a word, which may be misspelt.
type placeholder struct {
	Reference
	word       string
	start, end int  // in its template
	escaped    bool // start is then at the backslash
}

var braces = regexp.MustCompile(`\{(?:(\w[\w.-]*)(?:/([\w.-]+))?:)?([A-Za-z][\w-]*)\}`)

func placeholdersIn(template string) (all []placeholder) {
	for _, at := range braces.FindAllStringSubmatchIndex(template, -1) {
		part := func(n int) string { return template[max(at[2*n], 0):max(at[2*n+1], 0)] }
		p := placeholder{Reference: Reference{part(1), part(2)}, word: part(3), start: at[0], end: at[1]}
		before, after := template[:p.start], template[p.end:]
		if strings.HasSuffix(before, "$") || strings.HasSuffix(before, "{") && strings.HasPrefix(after, "}") {
			continue
		}
		if p.escaped = strings.HasSuffix(before, `\`); p.escaped {
			p.start--
		}
		all = append(all, p)
	}
	return all
}

// Literal returns the template that gives a text as it is.
func Literal(text string) string {
	var template strings.Builder
	done := 0
	for _, p := range placeholdersIn(text) {
		if p.escaped {
			p.start++
		}
		template.WriteString(text[done:p.start] + `\`)
		done = p.start
	}
	return template.String() + text[done:]
}

// Check finds the first mistake in the keys of a bundle, or of one app's binding.
func (k Keys) Check(bundle bool) error {
	fail := func(format string, args ...any) error {
		return &ParameterError{"keys", fmt.Sprintf(format, args...)}
	}
	size, count := 0, 0
	for name, template := range k {
		size += len(name) + len(template)
	}
	if len(k) > MaxKeys || size > MaxKeyBytes {
		return fail("there are %d keys of %d bytes, and the limit is %d keys of %d bytes in all", len(k), size, MaxKeys, MaxKeyBytes)
	}
	for _, name := range slices.Sorted(maps.Keys(k)) {
		if len(validation.IsConfigMapKey(name)) > 0 {
			return fail("%.100q can't be a Secret's key; use letters, digits, -, _ and .", name)
		}
		if name == caKey || name == bundleKey {
			return fail("the key %s is the broker's own; choose another name", name)
		}
		for _, p := range placeholdersIn(k[name]) {
			if p.escaped {
				continue
			}
			if count++; p.mistake(bundle) != "" {
				return fail("the key %s has %.150s, %s", name, k[name][p.start:p.end], p.mistake(bundle))
			}
		}
	}
	switch {
	case count > MaxPlaceholders:
		return fail("the keys have %d placeholders, and the limit is %d", count, MaxPlaceholders)
	case count == 0 && bundle && len(k) > 0:
		return fail("no key has a placeholder; write one such as {APP:host}")
	case count == 0 && len(k) > 0:
		return fail("no key has a placeholder; write one such as {host}")
	}
	return nil
}

func (p placeholder) mistake(bundle bool) string {
	deployment, _, _ := strings.Cut(p.Plan, ".")
	switch {
	case !slices.Contains(placeholders, p.word):
		hint := cmp.Or(names.Hint(p.word, placeholders), "; the placeholders are "+strings.Join(placeholders, ", ")+`, and a \ before the braces keeps them as text`)
		return "which is no placeholder" + hint
	case bundle && p.App == "":
		return "which names no app; in a bundle, write {APP:" + p.word + "}"
	case !bundle && p.App != "":
		return "but only a bundle's keys name apps; write {" + p.word + "}, or ask for the app " + catalog.BundleName
	case bundle && (!names.IsLabel(p.App) || p.App == catalog.BundleName || p.Plan != "" && (!names.IsLabel(deployment) || len(p.Plan) > names.MaxLabel)):
		return "which can't name an app or a plan; " + names.LabelRule
	}
	return ""
}

// References returns the endpoints that k names. Each is true if some key tells whether it has TLS.
func (k Keys) References() map[Reference]bool {
	tellsTLS := map[Reference]bool{}
	for _, template := range k {
		for _, p := range placeholdersIn(template) {
			if !p.escaped {
				tellsTLS[p.Reference] = tellsTLS[p.Reference] || p.word == "uri" || p.word == "scheme" || p.word == "tls"
			}
		}
	}
	return tellsTLS
}

// Apps returns, sorted, those that a bundle's keys name.
func (k Keys) Apps() (apps []string) {
	for r := range k.References() {
		apps = append(apps, r.App)
	}
	slices.Sort(apps)
	return slices.Compact(apps)
}

// Render fills in keys that have passed Check. It leaves out each key that names an
// endpoint which values lacks. What it fills in is never searched for placeholders.
func (k Keys) Render(values map[Reference]Values) map[string]string {
	files := make(map[string]string, len(k))
	for name, template := range k {
		if text, whole := render(template, values); whole {
			files[name] = text
		}
	}
	return files
}

func render(template string, values map[Reference]Values) (_ string, whole bool) {
	var text strings.Builder
	done := 0
	for _, p := range placeholdersIn(template) {
		if text.WriteString(template[done:p.start]); p.escaped {
			done = p.start + 1
			continue
		}
		v, found := values[p.Reference]
		if !found {
			return "", false
		}
		value := v.of(p.word)
		inAuthority := strings.HasPrefix(template[p.end:], ":") || strings.HasSuffix(template[:p.start], "//") || strings.HasSuffix(template[:p.start], "@")
		if p.word == "host" && inAuthority && strings.Contains(value, ":") {
			value = "[" + value + "]" // an IPv6 address
		}
		text.WriteString(value)
		done = p.end
	}
	return text.String() + template[done:], true
}

// WithKeys returns the binding whose credentials are p.Keys, for some endpoints. A key that names
// any other keeps its value in last, or is left out.
func WithKeys(endpoints map[Reference]catalog.Endpoint, p Parameters, ca CA, last map[string]string) (Binding, error) {
	values, carriesCA := make(map[Reference]Values, len(endpoints)), last[caKey] != ""
	var addresses []Address
	for r, e := range endpoints {
		values[r], carriesCA = Values{NewV2(e, ca.mounted(p)), e.TLS}, carriesCA || needsCA(e)
		addresses = append(addresses, newAddress(e.Host, e.Port))
	}
	files := p.Keys.Render(values)
	for name, value := range last {
		if _, fresh := files[name]; !fresh && p.Keys[name] != "" {
			files[name] = value
		}
	}
	if carriesCA && p.MountPath != "" {
		if files[caKey] = ca.PEM; ca.PEM == "" {
			return Binding{}, errNoCA
		}
	}
	order := func(a, b Address) int { return cmp.Or(cmp.Compare(a.Host, b.Host), slices.Compare(a.Ports, b.Ports)) }
	slices.SortFunc(addresses, order)
	return newBinding(files, slices.CompactFunc(addresses, func(a, b Address) bool { return order(a, b) == 0 })...)
}
