package peers

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/serving"
)

func (p *Peer) chooseExports(c *catalog.Catalog) (warnings catalog.Problems) {
	p.exported, p.items, p.reply = map[string]*catalog.App{}, sync.OnceValue(p.encode), new(atomic.Pointer[Reply])
	for i, entry := range p.Export {
		apps, why := exportsOf(c, entry)
		for _, app := range apps {
			if p.exported[app.Name] == nil && app.Routing.EnforceAtGateway && p.Spec.Tokens == nil {
				warnings.Addf(p.Origin, "spec.tokens", "is missing, so the gateway refuses this peer's calls to %s, which has enforceAtGateway", app.Name)
			}
			p.exported[app.Name] = app
		}
		if apps == nil {
			warnings.Addf(p.Origin, fmt.Sprintf("spec.export[%d]", i), "%s exports nothing: %s", entry, why)
		}
	}
	return warnings
}

// exportsOf lets the filters judge an entry, as a whitelist that also grants an exact name.
func exportsOf(c *catalog.Catalog, entry filters.Entry) (apps []*catalog.App, whyNone string) {
	policy := filters.Policy{Namespaces: []string{"*"}, Whitelist: []filters.Entry{entry}}
	candidates := c.Offerings()
	whyNone = "it matches no app of this cluster that is on a gateway, and an app with scope Granted needs its exact name"
	name, _, _ := strings.Cut(entry.Pattern, "/")
	if name = strings.ToLower(strings.TrimSpace(name)); names.IsLabel(name) {
		policy.Grant = policy.Whitelist
		switch o := c.Offering("", name); {
		case o == nil || o.Local == nil:
			return nil, "no such app runs here and is offered beyond its namespace"
		case o.Local.Routing == nil:
			return nil, "the app is on no gateway; give it spec.routing, or the annotation depbroker.dev/hostname"
		default:
			candidates, whyNone = []*catalog.Offering{o}, "it matches no plan that the gateway carries"
		}
	}
	policies, _ := filters.New(policy) // the reader has checked the entry
	view := policies.View(c, "_peer")  // no namespace has that name, so no private app is seen
	for _, o := range candidates {
		if o.Local == nil || o.Local.Routing == nil {
			continue
		}
		// Both plans lead to the gateway, so either one gives the app.
		for _, kind := range []catalog.Kind{catalog.Public, catalog.Gateway} {
			if plan, listed := o.Plan(o.Local.Routing.Deployment + string(kind)); listed && view.Decide(plan).Allowed() {
				apps = append(apps, o.Local)
				break
			}
		}
	}
	return apps, whyNone
}

// ExportedApps names the apps that go to p, in order.
func (p *Peer) ExportedApps() []string { return slices.Sorted(maps.Keys(p.exported)) }

// A Reply is what a peer is told of the apps that go to it.
type Reply struct {
	Body []byte
	ETag string
	// Gzipped gives Body in a form that takes few round trips, since a peer may be far away.
	Gzipped func() []byte

	health map[string]serving.Export // that is in Body
}

// Reply is encoded anew only when some app's health has changed. judged says that a controller leaves Findings in notes.
func (p *Peer) Reply(notes *Notes, judged bool) *Reply {
	health := notes.exportsTo(p, judged)
	if last := p.reply.Load(); last != nil && reflect.DeepEqual(last.health, health) {
		return last
	}
	body, _ := json.Marshal(appList{listType, p.items(), health}) // our own types always encode
	reply := &Reply{body, digest(body), sync.OnceValue(func() []byte { return gzipped(body) }), health}
	p.reply.Store(reply)
	return reply
}

func (p *Peer) encode() []json.RawMessage {
	items := []json.RawMessage{}
	for _, name := range p.ExportedApps() {
		remote, _, _ := render.RemoteApp(p.exported[name]) // it is on a gateway
		text, _ := json.Marshal(remote)                    // our own types always encode
		if len(text) > maxAppBytes {
			// With its name alone, the importer holds back this app and no other.
			text, _ = json.Marshal(v1.App{TypeMeta: remote.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		items = append(items, text)
	}
	return items
}

func gzipped(body []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid, and a Buffer takes every write
	_, _ = w.Write(body)
	_ = w.Close()
	return out.Bytes()
}

func digest(body []byte) string { return fmt.Sprintf(`"%.16x"`, sha256.Sum256(body)) }
