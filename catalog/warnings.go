package catalog

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/depbroker/depbroker/internal/names"
)

// maxHints bounds the search for near names, each of which reads every name.
const maxHints = 100

// maxSearches bounds the entries of serves that are compared with every app. It is
// above maxHints because most of them are right, such as consumers with no manifest.
const maxSearches = 1000

// maxDescription is the longest that OSB recommends.
const maxDescription = 255

// Warnings lists what is allowed but probably not meant.
func (c *Catalog) Warnings() (warnings Problems) {
	if len(c.listed) == 1 { // the bundle
		warnings = append(warnings, Problem{
			Code: NoApps, Subject: "*",
			Message: "the catalog has no apps with an endpoint, and Cloud Foundry refuses an empty catalog; check --manifests",
		})
	}
	apps := make([]*App, 0, len(c.offerings))
	for _, o := range c.offerings {
		apps = append(apps, slices.DeleteFunc([]*App{o.Local, o.Remote}, func(a *App) bool { return a == nil })...)
		if o.Plans == nil && o.App().HasOnlyH2C() && o.App().Origin.Kind() == "App" { // Clowder's kinds have no protocol
			warnings.Addf(o.App().Origin, "spec.deployments", OnlyH2C)
		}
		if n := utf8.RuneCountInString(o.App().Description); n > maxDescription {
			warnings.Addf(o.App().Origin, "spec.description", "has %d characters, and a platform may refuse more than the %d that OSB recommends; shorten it", n, maxDescription)
		}
	}
	return slices.Concat(warnings, c.missingDependencies(apps), misspeltConsumers(apps))
}

func (c *Catalog) missingDependencies(apps []*App) (warnings Problems) {
	for _, app := range apps {
		for _, name := range app.Dependencies {
			if name != BundleName && c.Offering(app.Namespace, name) != nil {
				continue
			}
			hint := ""
			if len(warnings) < maxHints {
				hint = names.Hint(name, c.othersFor(app))
			}
			warnings = append(warnings, Problem{
				Origin: app.Origin, Field: "spec.dependencies", Code: UnknownDependency, Subject: name,
				Message: fmt.Sprintf("no app provides %q%s", name, hint),
			})
		}
	}
	return warnings
}

// othersFor names the apps that app could depend on.
func (c *Catalog) othersFor(app *App) (others []string) {
	for _, o := range c.offerings {
		if o.Name != app.Name && c.Offering(app.Namespace, o.Name) == o {
			others = append(others, o.Name)
		}
	}
	return others
}

// misspeltConsumers finds the entries of serves that name no app, but nearly name one
// that depends on the served app. Any other may be a consumer with no manifest.
func misspeltConsumers(apps []*App) (warnings Problems) {
	if !slices.ContainsFunc(apps, func(a *App) bool { return a.Remote != nil && len(a.Remote.Serves) > 0 }) {
		return nil
	}
	consumers := map[string][]Consumer{}
	usual := map[string]bool{} // the usual entries that name an app, which need no search
	for _, app := range apps {
		usual[app.Name], usual[app.Namespace+"/"+app.Name], usual[app.Namespace+"/*"] = true, true, true
		for _, name := range slices.Concat(app.Dependencies, app.OptionalDependencies) {
			consumers[name] = append(consumers[name], Consumer{Namespace: app.Namespace, Name: app.Name})
		}
	}
	searches := 0
	for _, app := range apps {
		if app.Remote == nil || consumers[app.Name] == nil {
			continue
		}
		for i, entry := range app.Remote.Serves {
			if usual[entry] {
				continue
			}
			if searches++; searches > maxSearches {
				return warnings
			}
			namespace, name := splitServes(entry)
			if slices.ContainsFunc(apps, func(a *App) bool { return names.Match(name, a.Name) && names.Match(namespace, a.Namespace) }) {
				continue
			}
			if hint := NearestConsumer(entry, consumers[app.Name]); hint != "" {
				warnings.Addf(app.Origin, fmt.Sprintf("spec.remote.serves[%d]", i), "%q matches no known consumer%s", entry, hint)
			}
		}
	}
	return warnings
}

// NearestConsumer returns a hint to end a message about an entry of serves that matches none of
// consumers, or "". It compares one part of entry at a time, since a long namespace in common
// would make any two names look alike.
func NearestConsumer(entry string, consumers []Consumer) string {
	namespace, name := splitServes(entry)
	var apps, namespaces []string
	for _, c := range consumers {
		if names.Match(namespace, c.Namespace) {
			apps = append(apps, c.Name)
		}
		if names.Match(name, c.Name) {
			namespaces = append(namespaces, c.Namespace)
		}
		if entry == c.Namespace {
			return fmt.Sprintf("; for a whole namespace, write %q", entry+"/*")
		}
	}
	if hint := names.Hint(name, apps); hint != "" || !strings.Contains(entry, "/") {
		return hint
	}
	return names.Hint(namespace, namespaces)
}
