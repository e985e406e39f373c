package core

import (
	"encoding/binary"
	"slices"

	"github.com/depbroker/depbroker/catalog"
)

// content is bytes to take a digest of. Every load takes one of every app, and JSON
// would be a third of that load. TestEveryFieldOfAnAppCounts finds a field that is missing here.
type content []byte

// app adds all but where a was declared.
func (c content) app(a *catalog.App) content {
	c = c.texts(a.Name, a.Namespace, a.Description, string(a.Scope)).texts(a.Dependencies...).texts(a.OptionalDependencies...)
	c = c.flags(a.Paid, a.Isolate, a.Routing != nil, a.Remote != nil).numbers(len(a.Labels), len(a.Deployments))
	keys := make([]string, 0, 8)
	for key := range a.Labels {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		c = c.texts(key, a.Labels[key])
	}
	for _, d := range a.Deployments {
		c = c.texts(d.Name, d.Service, d.Hostname).flags(d.External).ports(d.Public).ports(d.Private)
	}
	if r := a.Routing; r != nil {
		c = c.texts(r.Hostname, r.Deployment).flags(r.Internal, r.NoTLS, r.Unauthenticated, r.Streaming, r.EnforceAtGateway)
		c = c.routes(r.Routes).routes(r.PublicRoutes)
	}
	if r := a.Remote; r != nil {
		c = c.texts(r.Cluster).texts(r.Serves...).flags(r.Unchecked)
	}
	return c
}

func (c content) ports(p *catalog.Ports) content {
	if c = c.flags(p != nil); p == nil {
		return c
	}
	return c.numbers(p.Port, p.TLSPort, p.H2CPort, p.H2CTLSPort).texts(p.Protocol).texts(p.APIPaths...).flags(p.Authenticated != nil, p.Authenticated != nil && *p.Authenticated)
}

func (c content) routes(all []catalog.Route) content {
	c = c.numbers(len(all))
	for _, r := range all {
		c = c.texts(r.Path).flags(r.Exact).numbers(r.Port)
	}
	return c
}

// texts adds their count and lengths too, so that no two lists read alike.
func (c content) texts(all ...string) content {
	c = c.numbers(len(all))
	for _, text := range all {
		c = append(c.numbers(len(text)), text...)
	}
	return c
}

func (c content) numbers(all ...int) content {
	for _, n := range all {
		c = binary.AppendVarint(c, int64(n))
	}
	return c
}

func (c content) flags(all ...bool) content {
	for _, on := range all {
		if c = append(c, 0); on {
			c[len(c)-1] = 1
		}
	}
	return c
}
