package filters

import (
	"fmt"
	"slices"

	"github.com/depbroker/depbroker/catalog"
)

// Access is what one consumer may use of one app.
type Access struct {
	// Allowed says that the consumer may use one of the app's endpoints, or the
	// whole of an app that has none.
	Allowed bool
	// App is the local or the remote app, whichever serves the consumer. It is nil
	// if there is no such app.
	App *catalog.App
	// Endpoints are those of App that the consumer may use.
	Endpoints []catalog.Endpoint

	name string
	view View
}

// Access says whether a consumer may use the app of some name, and how.
func (v View) Access(consumer catalog.Consumer, name string) Access {
	if o := v.Offering(name); o != nil && !o.IsBundle() {
		return v.AccessTo(name, o.AppFor(consumer))
	}
	return v.AccessTo(name, nil)
}

// AccessTo is Access for a caller that has chosen between the local and the remote app, or with nil neither.
func (v View) AccessTo(name string, app *catalog.App) Access {
	a := Access{App: app, name: name, view: v}
	if app != nil {
		o := v.Offering(name)
		a.Endpoints = v.Endpoints(o, app)
		a.Allowed = a.Endpoints != nil || app.Endpoints() == nil && v.DecideApp(o).Allowed()
	}
	return a
}

// Endpoints lists those that the caller may use of app, which is o's local or remote app.
func (v View) Endpoints(o *catalog.Offering, app *catalog.App) []catalog.Endpoint {
	allowed := slices.DeleteFunc(app.Endpoints(), func(e catalog.Endpoint) bool {
		plan, _ := o.Plan(e.Plan)
		return !v.Decide(plan).Allowed()
	})
	if len(allowed) == 0 {
		return nil
	}
	return allowed
}

// Reason tells the operator why the consumer gets no address of the app. Like a
// Decision's reason, it must not reach the consumer.
func (a Access) Reason() string {
	if a.App == nil {
		return "there is no app " + a.name
	}
	o := a.view.Offering(a.name)
	for _, e := range a.App.Endpoints() {
		if plan, _ := o.Plan(e.Plan); e.Kind != catalog.Gateway {
			return fmt.Sprintf("%s is hidden: %s", plan, a.view.Decide(plan).Reason())
		}
	}
	if decision := a.view.DecideApp(o); !decision.Allowed() {
		return a.name + " is hidden: " + decision.Reason()
	}
	return a.name + " has no endpoint for this consumer that a bundle can list"
}
