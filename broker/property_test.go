package broker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

// world is a random platform of the apps a, b and c.
func world(random *rand.Rand) (apps []catalog.App, policies []filters.Policy) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for _, name := range []string{"a", "b", "c"} {
		a := app(name)
		a.Scope, a.Namespace = catalog.Scope(pick("Cluster", "Cluster", "Granted", "Namespace")), pick("shop", "lab")
		apps = append(apps, a)
	}
	for range random.IntN(4) {
		entries := []filters.Entry{{Pattern: pick("a", "b", "c", "*") + pick("", "/api", "/*.private")}}
		policy := filters.Policy{Namespaces: []string{pick("shop", "lab", "*")}}
		switch random.IntN(3) {
		case 0:
			policy.Whitelist = entries
		case 1:
			policy.Blacklist = entries
		default:
			policy.Grant = entries
		}
		if policy.Grant == nil && random.IntN(2) == 0 {
			policy.Namespaces = nil
		}
		policies = append(policies, policy)
	}
	return apps, policies
}

// visible is a platform in which all that the namespace shop cannot see does
// not exist.
func (f *fixture) visible(apps []catalog.App, policies []filters.Policy) (left []catalog.App) {
	parsed, err := filters.New(policies...)
	f.must(err)
	var plans []string
	for p := range parsed.View(f.catalog, "shop").Plans() {
		plans = append(plans, p.String())
	}
	for _, declared := range apps {
		a := app(declared.Name)
		a.Namespace = declared.Namespace
		d := &a.Deployments[0]
		if !slices.Contains(plans, a.Name+"/api") {
			d.Public = nil
		}
		if !slices.Contains(plans, a.Name+"/api.private") {
			d.Private = nil
		}
		if d.Public != nil || d.Private != nil {
			left = append(left, a)
		}
	}
	return left
}

// probe tries every plan in every way that a filter guards, and cleans up.
func (f *fixture) probe() (replies []string) {
	send := func(method, path, body string) {
		w := f.send(f.request(method, path, body))
		replies = append(replies, fmt.Sprintln(method, body, w.Code, w.Header(), w.Body))
	}
	send("GET", shop+"/v2/catalog", "")
	for _, name := range []string{"a", "b", "c"} {
		for _, plans := range [][2]string{{"/api", "/api.private"}, {"/api.private", "/api"}} {
			send("PUT", instance, f.body(name+plans[0]))
			send("PUT", binding, f.body(name+plans[0]))
			send("PATCH", instance, f.body(name+plans[1]))
			send("DELETE", instance+anyIDs, "")
		}
		send("PUT", instance+async, f.body(bundle, `"parameters":{"consumer":"z","optionalDependencies":["a","b","c"],"dependencies":["`+name+`"]}`))
		send("GET", instance+"/last_operation", "")
		send("PUT", binding, f.body(bundle))
		send("DELETE", instance+anyIDs, "")
	}
	return replies
}

func TestNoPlatformTellsHiddenFromAbsent(t *testing.T) {
	f, random := open(t), rand.New(rand.NewPCG(1, 1))
	for round := range 60 {
		apps, policies := world(random)
		f.load(apps, policies...)
		hidden := f.probe()
		f.load(f.visible(apps, policies))
		if f.equal(f.probe(), hidden); t.Failed() {
			t.Fatalf("round %d: %+v under %+v", round, apps, policies)
		}
	}
}
