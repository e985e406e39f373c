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
	// Doubtful says that nothing shows it to be a host, as in "cart.shop" or "cart 8080".
	// Many other words are spelt that way.
	Doubtful bool
	// Announced says that a scheme, the ending .svc, or the name of its variable or flag makes it
	// a host. A port alone does not, since an image's tag looks the same.
	Announced bool
	// Prefixed says that a pod's name, or that of an SRV record, comes before the Service's.
	Prefixed bool

	Key        string // the flag or key whose value it is, or ""
	Scheme     string // in lower case, or ""
	Host, Port Span   // Port is empty if no number follows the host
}

// A Span is the offsets of a part of a text.
type Span struct{ Start, End int }

// In returns that part.
func (s Span) In(text string) string { return text[s.Start:s.End] }

// Find returns the addresses in a text, in order, as a pod in namespace would resolve them.
// variable is the name under which the text is given, and may be empty.
//
// An address is a URL, host:port, or a host alone. A Service's bare name counts alone only
// where its variable, or the flag or key before it, is named as a host.
func Find(namespace, variable, text string) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		variableIsHost := NamesHost(variable)
		expectsHost, lastKey := variableIsHost, ""
		for word := range words(text) {
			rest := text[word.End:]
			key := isKey(word.In(text), rest)
			for a, marked := range hosts(text, word) {
				var spelt form
				if a.Service, spelt, a.Prefixed = parse(namespace, strings.ToLower(a.Host.In(text))); spelt == none {
					continue
				}
				if at := loosePort.FindStringSubmatchIndex(rest); at != nil && a.Host == word && !key {
					a.Port = Span{word.End + at[2], word.End + at[3]}
				}
				a.Key, a.Announced = lastKey, a.Scheme != "" || spelt == full || expectsHost && !key
				sure := marked || a.Announced
				a.Doubtful = !sure && !key && (a.Port.End > 0 || spelt == short && !slices.Contains(commonEndings, a.Service.Namespace))
				if (sure || a.Doubtful) && !yield(a) {
					return
				}
			}
			if key {
				expectsHost, lastKey = NamesHost(word.In(text)), word.In(text)
			} else if !strings.HasPrefix(strings.TrimLeft(rest, `"'`), ",") { // a comma goes on with the key's list
				expectsHost, lastKey = variableIsHost, ""
			}
		}
	}
}

// loosePort matches the port in "nc -z db 5432". A small number is more likely a count.
var loosePort = regexp.MustCompile(`^ (\d{2,5})(?:$|[\s;&|)"'])`)

// NamesHost reports whether the value of a variable, a flag or a key of some name is a host.
func NamesHost(name string) bool {
	name = strings.ToLower(name)
	// The regular expression is slow, and most names have none of its words.
	return name == "-h" || slices.ContainsFunc(hostWords, func(word string) bool { return strings.Contains(name, word) }) && hostKey.MatchString(name) && !aboutHost.MatchString(name)
}

var hostWords = []string{"host", "addr", "endpoint", "url", "uri", "server", "brokers"}

var hostKey = regexp.MustCompile(`(host|host.?name|brokers|addr|address|endpoint|url|uri|(^|[^a-z])server)(e?s)?[^a-z]*$|[_.-]hosts?[_.-]`)

var aboutHost = regexp.MustCompile(`(type|kind|mode|header)$`)

// commonEndings are those of files and of public domains, which are far more common than namespaces of these names.
var commonEndings = strings.Fields("cfg com conf crt html ini io jar js json key log net org pem properties py rb sh sock sql toml txt xml yaml yml")

// hostless are the schemes whose URLs start with something other than a host.
var hostless = []string{"file", "gs", "s3", "sqlite", "unix"}

func isSeparator(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`,;=&|()[]{}<>\\", r) }

func words(text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for word := (Span{}); word.End < len(text); {
			word.Start = len(text) - len(strings.TrimLeftFunc(text[word.End:], isSeparator))
			if word.End = word.Start + strings.IndexFunc(text[word.Start:], isSeparator); word.End < word.Start {
				word.End = len(text)
			}
			if written := word.In(text); written != "" && written != ":" && !yield(word) {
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

// rawLogin matches a URL's user and password, even if the password has an unescaped /, ? or #.
// What follows the colon can't be a port: it has more than digits, and is no variable.
var rawLogin = regexp.MustCompile(`^[^:/?#@]*:\d*[^\d$/?#@][^@]*@`)

// hosts yields the parts of a word that stand where a host could, and whether a scheme or a port marks each as one.
func hosts(text string, word Span) iter.Seq2[Address, bool] {
	return func(yield func(Address, bool) bool) {
		var a Address
		if scheme, rest, isURL := strings.Cut(word.In(text), "://"); isURL {
			if a.Scheme = strings.ToLower(scheme); a.Scheme == "dns" { // gRPC writes dns:///host:port
				rest = strings.TrimPrefix(rest, "/")
			}
			word.Start = word.End - len(rest)
		}
		if slices.Contains(hostless, a.Scheme) {
			return
		}
		if a.Scheme != "" {
			word.Start += len(rawLogin.FindString(word.In(text)))
		}
		if end := strings.IndexAny(word.In(text), "/?#"); end >= 0 {
			word.End = word.Start + end
		}
		word.Start += strings.LastIndex(word.In(text), "@") + 1
		// There may be more parts than a host and a port, as in TCP:rbac:8000 or ${RBAC:-rbac:8000}.
		for {
			host, after, _ := strings.Cut(word.In(text), ":")
			port, _, _ := strings.Cut(after, ":")
			a.Host = Span{word.Start, word.Start + len(host)}
			if _, err := strconv.ParseUint(port, 10, 16); err == nil {
				a.Port = Span{a.Host.End + 1, a.Host.End + 1 + len(port)}
			}
			if host == "" || !yield(a, a.Scheme != "" || a.Port.End > 0 || strings.HasPrefix(port, "$")) {
				return
			}
			a, word.Start = Address{}, word.End-len(strings.TrimPrefix(after, "-"))
		}
	}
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

var ordinal = regexp.MustCompile(`-\d+$`)

// IsPodName reports whether a label is spelt as the name of a StatefulSet's pod.
func IsPodName(label string) bool { return ordinal.MatchString(label) }

func parse(namespace, host string) (_ types.NamespacedName, _ form, prefixed bool) {
	if len(host) > maxHost || host == "localhost" {
		return types.NamespacedName{}, none, false
	}
	host = strings.TrimSuffix(host, ".")
	host, isFull := strings.CutSuffix(host, ".svc.cluster.local")
	if !isFull {
		host, isFull = strings.CutSuffix(host, ".svc")
	}
	labels, spelt := strings.Split(host, "."), none
	switch {
	case isFull && len(labels) >= 2:
		labels, spelt, prefixed = labels[len(labels)-2:], full, len(labels) > 2
	case len(labels) == 3 && IsPodName(labels[0]):
		labels, spelt, prefixed = labels[1:], short, true
	case len(labels) == 2:
		spelt = short
	case len(labels) == 1 && !isFull:
		labels, spelt = append(labels, namespace), bare
	}
	// A number is more likely a version, a time or a port than a Service.
	if spelt == none || !names.IsLabel(labels[0]) || !names.IsLabel(labels[1]) || strings.Trim(labels[0], "0123456789-") == "" {
		return types.NamespacedName{}, none, false
	}
	return types.NamespacedName{Namespace: labels[1], Name: labels[0]}, spelt, prefixed
}
