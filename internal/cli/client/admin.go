package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/admin"
)

// An Admin calls a broker's admin API.
type Admin struct{ client Client }

// Admin returns a client of the admin API that signs in as c does.
func (c *Client) Admin() *Admin {
	a := &Admin{*c}
	a.client.baseURL = c.config.URL + "/admin/v1"
	a.client.http = new(*c.http)
	// Following a redirect would turn a POST into a GET, which succeeds.
	a.client.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return a
}

// Instances yields every instance, and ends after an error.
func (a *Admin) Instances(ctx context.Context) iter.Seq2[query.Instance, error] {
	return items[query.Instance](ctx, a, "/instances")
}

// Dependents yields each dependency on an app, and ends after an error.
func (a *Admin) Dependents(ctx context.Context, app string) iter.Seq2[query.Dependency, error] {
	return items[query.Dependency](ctx, a, appPath(app, "dependents"))
}

// Unbound yields each consumer that declares an app and has not bound it, and ends after an error.
func (a *Admin) Unbound(ctx context.Context, app string) iter.Seq2[query.Unbound, error] {
	return items[query.Unbound](ctx, a, appPath(app, "unbound"))
}

// Refusals lists the Dependencies that are refused an app. A broker before 0.3.0 has none to give.
func (a *Admin) Refusals(ctx context.Context, app string) ([]query.Refusal, error) {
	all, err := Collect(items[query.Refusal](ctx, a, appPath(app, "refused")))
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	return all, err
}

// Impact yields all that is hit if an app goes, and ends after an error.
func (a *Admin) Impact(ctx context.Context, app string) iter.Seq2[query.Hit, error] {
	return items[query.Hit](ctx, a, appPath(app, "impact"))
}

// Moves yields each move, and ends after an error.
func (a *Admin) Moves(ctx context.Context) iter.Seq2[query.Move, error] {
	return items[query.Move](ctx, a, "/moves")
}

// Move returns an app's move, with all its consumers. The verdict is the last page's.
func (a *Admin) Move(ctx context.Context, app string) (query.MoveDetail, error) {
	all := []query.Mover{}
	for paging := (url.Values{"limit": {"1000"}}); ; {
		var m query.MoveDetail
		if err := a.call(ctx, http.MethodGet, appPath(app, "move?"+paging.Encode()), nil, &m, func() bool { return m.App == app }); err != nil {
			return m, err
		}
		if all = append(all, m.Items...); m.Next == "" {
			m.Items = all
			return m, nil
		}
		paging.Set("page_token", m.Next)
	}
}

// Offers returns each peer's last good reply. It is nil for a broker that is older than peers.
func (a *Admin) Offers(ctx context.Context) (map[string]*peers.Offer, error) {
	offers := map[string]*peers.Offer{}
	for offer, err := range items[query.Offer](ctx, a, "/peers/offers") {
		if hasStatus(err, http.StatusNotFound) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		offers[offer.Peer] = &offer.Offer
	}
	return offers, nil
}

// PeerDependents yields each consumer that a peer has reported, and ends after an error.
func (a *Admin) PeerDependents(ctx context.Context) iter.Seq2[query.Dependency, error] {
	return items[query.Dependency](ctx, a, "/peers/dependents")
}

// Isolation returns who may reach an app, or a namespace's private copy of it.
func (a *Admin) Isolation(ctx context.Context, app, namespace string) (i query.Isolation, err error) {
	err = a.call(ctx, http.MethodGet, appPath(app, "isolation?namespace="+url.QueryEscape(namespace)), nil, &i, func() bool { return i.Policies != nil })
	return i, err
}

func appPath(app, rest string) string { return "/apps/" + url.PathEscape(app) + "/" + rest }

// Status returns the broker's counts.
func (a *Admin) Status(ctx context.Context) (s query.Status, err error) {
	err = a.call(ctx, http.MethodGet, "/status", nil, &s, func() bool { return s.ReloadErrors != nil })
	return s, err
}

// Outdated yields each stale or gone binding, and ends after an error.
func (a *Admin) Outdated(ctx context.Context) iter.Seq2[query.Outdated, error] {
	return items[query.Outdated](ctx, a, "/stale")
}

// Graph returns all dependencies.
func (a *Admin) Graph(ctx context.Context) (g query.Graph, err error) {
	err = a.call(ctx, http.MethodGet, "/graph", nil, &g, func() bool { return g.Nodes != nil })
	return g, err
}

// Revoke ends the passwords that a user has been issued so far.
func (a *Admin) Revoke(ctx context.Context, user string) (r query.Revocation, err error) {
	body, _ := json.Marshal(map[string]string{"user": user}) // strings always encode
	err = a.call(ctx, http.MethodPost, "/revocations", body, &r, func() bool { return r.User == user })
	return r, err
}

// Issue returns a new password of a user.
func (a *Admin) Issue(ctx context.Context, user string) (login admin.Login, err error) {
	body, _ := json.Marshal(map[string]string{"user": user}) // strings always encode
	err = a.call(ctx, http.MethodPost, "/passwords", body, &login, func() bool { return login.Username == user })
	return login, err
}

// Collect reads a list to its end. An empty one is not nil, so its JSON is [].
func Collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

func items[T any](ctx context.Context, a *Admin, path string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for paging := (url.Values{"limit": {"1000"}}); ; {
			var page query.Page[T]
			if err := a.call(ctx, http.MethodGet, path+"?"+paging.Encode(), nil, &page, func() bool { return page.Items != nil }); err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			paging.Set("page_token", page.Next)
		}
	}
}

// call decodes the answer into reply, and then asks complete whether it has the fields
// that a broker sends. Another server's JSON must not pass for an empty list or a
// revocation.
func (a *Admin) call(ctx context.Context, method, path string, body []byte, reply any, complete func() bool) error {
	c := &a.client
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
		return fmt.Errorf("reading the answer of %s (see --url): %w", c.baseURL, err)
	}
	if !complete() {
		return c.describe(osb.HTTPStatusCodeError{StatusCode: response.StatusCode})
	}
	return nil
}
