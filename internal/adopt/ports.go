package adopt

import (
	"regexp"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/addresses"
)

// ports are what a container says of the port of one address.
type ports struct {
	host    target // the one that the host goes with
	written []writtenPort
	problem string // why there is none
}

type writtenPort struct {
	place
	target
}

var (
	// portOption matches the port in "--host db --port 5432" and in "Host=db;Port=5432".
	portOption = regexp.MustCompile(`(?i)(?:port|\s-p)["']?[\s=:]+["']?(\d+)\b`)
	// hostEnding and portWord part DB_HOST and DB_PORT into what they have in common.
	hostEnding = regexp.MustCompile(`(?i)[_.-]?(host_?name|host|address|addr|endpoint|url|uri|server)s?$`)
	portWord   = regexp.MustCompile(`(?i)port($|[_.-])`)

	schemePorts = map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}
)

// portsOf looks beside the host, then in its setting, then in other variables. Where none has
// a port, it takes the only one that the Service has, or that the container calls.
func (k *container) portsOf(m mention, others []mention) (p ports) {
	p.host.service = m.service
	take := func(at place) {
		number := at.In(at.Text)
		if t, found := m.at(number); found {
			p.written = append(p.written, writtenPort{at, t})
		} else if p.written == nil {
			p.problem = "the Service has no TCP port " + number
		}
	}
	if m.Port.End > 0 {
		take(m.place(m.Port))
	} else if at := portOption.FindStringSubmatchIndex(m.text[m.Host.End:m.next]); at != nil && m.lists(m.text[m.Host.End:][at[2]:at[3]]) {
		take(m.place(addresses.Span{Start: m.Host.End + at[2], End: m.Host.End + at[3]}))
	} else if !strings.HasPrefix(m.text[m.Host.End:], ":") {
		for _, f := range k.portVariables(m.setting) {
			take(place{f, addresses.Span{End: len(f.Text)}})
		}
	}
	if p.written != nil {
		return ports{host: p.written[0].target, written: p.written}
	}
	if p.problem == "" {
		p.host, p.problem = k.impliedPort(m, others)
	}
	return p
}

func (k *container) impliedPort(m mention, others []mention) (_ target, problem string) {
	const unknown = "there is no telling which of the Service's ports is called; write the port"
	if k.adopted { // its other ports can no longer be seen
		return target{service: m.service}, unknown
	}
	if usual := schemePorts[m.Scheme]; usual != "" && !strings.HasPrefix(m.text[m.Host.End:], ":") {
		if t, found := m.at(usual); found {
			return t, ""
		}
	}
	candidates := m.ports
	if len(candidates) > 1 {
		candidates = nil
		for _, other := range others {
			if t, found := m.at(other.Port.In(other.text)); found && other.service == m.service && !slices.Contains(candidates, t.port) {
				candidates = append(candidates, t.port)
			}
		}
	}
	if len(candidates) != 1 {
		return target{service: m.service}, unknown
	}
	return target{m.service, candidates[0]}, ""
}

// portVariables returns those whose names start as a host's does, and no other host's longer one.
// DB_PORT comes before DB_ADMIN_PORT. A plain PORT is the container's own.
func (k *container) portVariables(host setting) (found []*field) {
	stem := hostEnding.ReplaceAllString(host.name, "")
	if stem == "" || stem == host.name && !host.hasPort {
		return nil
	}
	for _, f := range k.order {
		rest, related := strings.CutPrefix(f.name, stem)
		if !related || strings.Trim(f.Text, "0123456789") != "" || !portWord.MatchString(rest) {
			continue
		}
		if slices.ContainsFunc(k.order, func(other *field) bool {
			longer := hostEnding.ReplaceAllString(other.name, "")
			return len(longer) > len(stem) && longer != other.name && strings.HasPrefix(f.name, longer)
		}) {
			continue
		}
		if strings.EqualFold(strings.TrimLeft(rest, "_.-"), "port") {
			found = slices.Insert(found, 0, f)
		} else if strings.ContainsAny(rest[:1], "_.-") {
			found = append(found, f)
		}
	}
	return found
}
