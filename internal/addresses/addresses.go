// Package addresses finds the Services that a text names, such as a variable's value or a
// container's arguments. It goes by spelling alone, so a Service that it finds may not exist.
package addresses

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/internal/names"
)

// An Address is one mention of a Service.
type Address struct {
	Service types.NamespacedName
	// Doubtful says that it is service.namespace with nothing to show that it is a host.
	// Many other words are spelt that way.
	Doubtful bool
}

// Find returns the addresses in a text, in order, as a pod in namespace would resolve them.
// variable is the name under which the text is given, and may be empty.
//
// An address is a URL, host:port, or a host alone. A Service's bare name counts alone only
// where its variable, or the flag or key before it, is named as a host.
func Find(namespace, variable, text string) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		variableIsHost := hostKey.MatchString(variable)
		expectsHost := variableIsHost
		for word, rest := range words(text) {
			key := isKey(word, rest)
			for host, marked := range hosts(word) {
				service, form := parse(namespace, host)
				sure := marked || form == full || expectsHost && !key
				doubtful := !sure && form == short && !key && !slices.Contains(commonEndings, service.Namespace)
				if form != none && (sure || doubtful) && !yield(Address{service, doubtful}) {
					return
				}
			}
			if key {
				expectsHost = hostKey.MatchString(word)
			} else if !strings.HasPrefix(strings.TrimLeft(rest, `"'`), ",") { // a comma goes on with the key's list
				expectsHost = variableIsHost
			}
		}
	}
}

// hostKey matches the name of a variable, a flag or a key whose value is a host.
var hostKey = regexp.MustCompile(`(?i)(host|host.?name|addr|address|endpoint|url|uri|(^|[^a-z])server)(e?s)?[^a-z]*$|[_.-]hosts?[_.-]`)

// commonEndings are those of files and of public domains, which are far more common than namespaces of these names.
var commonEndings = strings.Fields("cfg com conf crt html ini io jar js json key log net org pem properties py rb sh sock sql toml txt xml yaml yml")

// hostless are the schemes whose URLs start with something other than a host.
var hostless = []string{"file", "gs", "s3", "sqlite", "unix"}

func isSeparator(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`,;=&|()[]{}<>\\", r) }

// words yields each word of a text, with all the text that follows it.
func words(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := text; rest != ""; {
			rest = strings.TrimLeftFunc(rest, isSeparator)
			end := strings.IndexFunc(rest, isSeparator)
			if end < 0 {
				end = len(rest)
			}
			word := rest[:end]
			if rest = rest[end:]; word != "" && word != ":" && !yield(word, rest) {
				return
			}
		}
	}
}

// isKey reports whether a word names the value that follows it: --flag, key=, key: or "key":.
func isKey(word, rest string) bool {
	rest = strings.TrimLeft(rest, `"' `)
	return strings.HasPrefix(word, "-") || strings.HasSuffix(word, ":") || strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":")
}

// hosts yields the parts of a word that stand where a host could, and whether a scheme or a port marks each as one.
func hosts(word string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		scheme, authority, marked := strings.Cut(strings.ToLower(word), "://")
		switch {
		case !marked:
			authority = scheme
		case slices.Contains(hostless, scheme):
			return
		case scheme == "dns": // gRPC writes dns:///host:port
			authority = strings.TrimPrefix(authority, "/")
		}
		if end := strings.IndexAny(authority, "/?#"); end >= 0 {
			authority = authority[:end]
		}
		authority = authority[strings.LastIndex(authority, "@")+1:]

		// There may be more parts than a host and a port, as in TCP:rbac:8000 or ${RBAC:-rbac:8000}.
		host, after, _ := strings.Cut(authority, ":")
		for host != "" && yield(host, marked || startsWithPort(after)) {
			host, after, _ = strings.Cut(strings.TrimPrefix(after, "-"), ":")
			marked = false
		}
	}
}

// startsWithPort takes a variable for a port too.
func startsWithPort(text string) bool {
	port, _, _ := strings.Cut(text, ":")
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil || strings.HasPrefix(port, "$")
}

// A form is a way to spell a Service's DNS name.
type form int

const (
	none  form = iota
	bare       // service
	short      // service.namespace
	full       // service.namespace.svc, perhaps with a pod's name before it and cluster.local after it
)

const maxHost = 253

func parse(namespace, host string) (types.NamespacedName, form) {
	if len(host) > maxHost || host == "localhost" {
		return types.NamespacedName{}, none
	}
	host = strings.TrimSuffix(host, ".")
	host, isFull := strings.CutSuffix(host, ".svc.cluster.local")
	if !isFull {
		host, isFull = strings.CutSuffix(host, ".svc")
	}
	labels, spelt := strings.Split(host, "."), none
	switch {
	case isFull && len(labels) >= 2:
		labels, spelt = labels[len(labels)-2:], full
	case len(labels) == 2:
		spelt = short
	case len(labels) == 1 && !isFull:
		labels, spelt = append(labels, namespace), bare
	}
	// A number is more likely a version, a time or a port than a Service.
	if spelt == none || !names.IsLabel(labels[0]) || !names.IsLabel(labels[1]) || strings.Trim(labels[0], "0123456789-") == "" {
		return types.NamespacedName{}, none
	}
	return types.NamespacedName{Namespace: labels[1], Name: labels[0]}, spelt
}
