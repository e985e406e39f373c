// Package console serves the operator's read-only pages, under /console/.
// Package web lets only the admin and the viewer reach them.
//
// A page is a function from the platform to a value, and a template of the same
// name. There is no script, so the Content-Security-Policy can forbid all.
package console

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

const (
	root = "/console"

	securityPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

//go:embed templates static
var files embed.FS

// A request is what a page is made from.
type request struct {
	*http.Request
	query.Platform
	query url.Values
	name  string // what the {name} of its route stands for
}

// A route is one page.
type route struct {
	template string
	section  string // its place in the navigation
	load     func(request) (any, error)
}

var routes = map[string]route{
	"":              {"apps.html", "Apps", loadApps},
	"/apps":         {"apps.html", "Apps", loadApps},
	"/apps/{name}":  {"app.html", "Apps", loadApp},
	"/catalog":      {"catalog.html", "Catalog", loadCatalog},
	"/graph":        {"graph.html", "Graph", loadGraph},
	"/moves":        {"moves.html", "Moves", loadMoves},
	"/moves/{name}": {"move.html", "Moves", loadMove},
	"/peers":        {"peers.html", "Peers", loadPeers},
	"/bindings":     {"bindings.html", "Bindings", loadBindings},
	"/reload":       {"reload.html", "Reload", loadReload},
}

// A note takes the place of a page that has nothing to list.
type note struct{ Heading, Text, Link, URL string }

// A frame is what the layout puts around every page.
type frame struct {
	Section  string
	Name     string
	Problems int
	Body     template.HTML
}

// templates are parsed on first use, since most commands serve no page.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
})

// New returns the console's handler.
func New(platform func() query.Platform) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		guard(w.Header())
		in := request{Request: r, Platform: platform(), query: r.URL.Query()}
		if err := serve(w, in); err != nil {
			serveError(w, in, err)
		}
	})
}

func guard(header http.Header) {
	header.Set("Content-Security-Policy", securityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
}

// Refuse writes the page for a visitor who is not let in. It loads nothing, since
// that would be refused too. Backquotes in the message mark commands.
func Refuse(w http.ResponseWriter, f *respond.Failure) {
	guard(w.Header())
	f.Begin(w)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(f.Status)
	_ = templates().ExecuteTemplate(w, "refused.html", f) // the visitor has left
}

func serve(w http.ResponseWriter, in request) (err error) {
	if in.Method != http.MethodGet && in.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return respond.Fail(http.StatusMethodNotAllowed, "The console is read-only.")
	}
	path := strings.TrimPrefix(in.URL.Path, root)
	if path == "/console.css" || path == "/icon.svg" {
		http.ServeFileFS(w, in.Request, files, "static"+path)
		return nil
	}
	if i := strings.LastIndex(path, "/"); i > 0 {
		in.name, err = url.PathUnescape(path[i+1:])
		path = path[:i] + "/{name}"
	}
	page, found := routes[path]
	if !found || err != nil {
		return respond.Fail(http.StatusNotFound, "The console has no such page.")
	}
	data, err := page.load(in)
	if err != nil {
		return err
	}
	if _, isNote := data.(note); isNote {
		page.template = "note.html"
	}
	if form, ok := data.(catalogPage); ok && form.Refusal != "" { // the form stays, so that it can be corrected
		return render(w, in, http.StatusBadRequest, page, data)
	}
	return render(w, in, http.StatusOK, page, data)
}

func serveError(w http.ResponseWriter, in request, err error) {
	f, known := errors.AsType[*respond.Failure](err)
	switch {
	case errors.Is(err, query.ErrToken):
		f = respond.Fail(http.StatusBadRequest, "This link is to no page of the list. Open the list again from its start.")
	case !known:
		f = respond.Fail(http.StatusServiceUnavailable, "This page needs the store, which did not answer: %v. Try again in a moment.", err)
	}
	in.name = ""
	f.Begin(w)
	if err := render(w, in, f.Status, route{template: "failure.html", section: http.StatusText(f.Status)}, f); err != nil {
		http.Error(w, f.Error(), f.Status)
	}
}

// render writes nothing until it has the whole page, so that an error can still
// take the page's place.
func render(w http.ResponseWriter, in request, status int, page route, data any) error {
	var body, whole bytes.Buffer
	if err := templates().ExecuteTemplate(&body, page.template, data); err != nil {
		return err
	}
	around := frame{Section: page.section, Name: in.name, Problems: len(in.Problems), Body: template.HTML(body.String())}
	if err := templates().ExecuteTemplate(&whole, "layout.html", around); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = whole.WriteTo(w) // the visitor has left
	return nil
}

func (r request) param(name string) string { return strings.TrimSpace(r.query.Get(name)) }

// lower is for a parameter that holds an app's or a namespace's name, or a part of one.
func (r request) lower(name string) string { return strings.ToLower(r.param(name)) }
