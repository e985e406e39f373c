package core

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

const (
	// relistEvery lets a log that has been rotated say what was in service.
	relistEvery = 24 * time.Hour
	// manifestPart keeps a line below the 16 KiB at which container runtimes split it.
	manifestPart = 4 << 10
)

// loadedObjects are the apps, policies and namespaces in service, by their titles in the log.
type loadedObjects map[string]loadedObject

type loadedObject struct {
	digest [sha256.Size]byte
	app    *catalog.App
	text   []byte // the manifest of a policy or a namespace
}

// add numbers a title that repeats: two files may each have a policy of one name.
func (all loadedObjects) add(title string, o loadedObject) {
	key := title
	for n := 2; all[key].app != nil || all[key].text != nil; n++ {
		key = fmt.Sprintf("%s #%d", title, n)
	}
	all[key] = o
}

func (all loadedObjects) addManifest(title string, manifest any) {
	text, _ := json.Marshal(manifest) // our own types always encode
	all.add(title, loadedObject{digest: sha256.Sum256(text), text: text})
}

// objectsOf also gives the apps' digests, in the catalog's order.
func objectsOf(s *lifecycle.Snapshot) (all loadedObjects, apps []byte) {
	count := len(s.Catalog.Offerings())
	all, apps = make(loadedObjects, count+len(s.Policies.All())), make([]byte, 0, count*sha256.Size)
	var text content
	for _, o := range s.Catalog.Offerings() {
		for _, half := range []*catalog.App{o.Local, o.Remote} {
			if half == nil {
				continue
			}
			title := "App " + half.Namespace + "/" + half.Name
			if half.Remote != nil {
				title += " (remote)"
			}
			text = text[:0].app(half)
			digest := sha256.Sum256(text)
			all.add(title, loadedObject{digest: digest, app: half})
			apps = append(apps, digest[:]...)
		}
	}
	for _, p := range s.Policies.All() {
		title := "CatalogPolicy " + p.Name
		if p.Unreadable {
			title += " (unreadable)"
		}
		all.addManifest(title, policyManifest(p))
	}
	for name, labels := range s.Policies.Namespaces().Labels {
		all.addManifest("Namespace "+name, namespaceManifest(name, labels))
	}
	return all, apps
}

// logLoad logs the revision in service, and each object that differs between two
// loads. With none before, it lists them all. It needs b.publishing held.
func (b *Broker) logLoad(ctx context.Context, before, after loadedObjects) {
	s := b.Current.Load()
	results := map[string]string{}
	for title := range before {
		if _, present := after[title]; !present {
			results[title] = string(lifecycle.Deleted)
		}
	}
	for title, is := range after {
		switch was, existed := before[title]; {
		case before == nil:
			results[title] = "listed"
		case !existed:
			results[title] = string(lifecycle.Created)
		case was.digest != is.digest:
			results[title] = string(lifecycle.Updated)
		}
	}
	head := slices.Clip(lifecycle.Line{}.With("operation", "load").With("revision", s.Revision))
	b.audit(ctx, append(head.With("id_seed", lifecycle.Clip(s.Catalog.Seed(), lifecycle.MaxIDBytes)), slog.Bool("full", before == nil), slog.Int("objects", len(results))))
	for _, title := range slices.Sorted(maps.Keys(results)) {
		l := head.With("result", results[title]).With("object", lifecycle.Clip(title, 2*lifecycle.MaxIDBytes))
		if app := cmp.Or(after[title].app, before[title].app); app != nil {
			l = l.With("namespace", app.Namespace).With("app", app.Name)
		}
		if o, present := after[title]; present {
			b.logManifest(ctx, l, o)
		} else {
			b.audit(ctx, l)
		}
	}
	b.logged = after
}

func (b *Broker) logManifest(ctx context.Context, l lifecycle.Line, o loadedObject) {
	text := o.text
	if o.app != nil {
		text, _ = json.Marshal(appManifest(o.app)) // our own types always encode
	}
	for part := 1; len(text) > 0; part++ {
		end := min(len(text), manifestPart)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		b.audit(ctx, append(l, slog.Int("part", part), slog.String("manifest", string(text[:end]))))
		text = text[end:]
	}
}

func (b *Broker) audit(ctx context.Context, l lifecycle.Line) {
	l.Write(ctx, b.Log, slog.LevelInfo, lifecycle.AuditMessage, nil)
}

func (b *Broker) relist(ctx context.Context) {
	for tick := time.Tick(relistEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		b.publishing.Lock()
		if b.logged != nil {
			b.logLoad(ctx, nil, b.logged)
		}
		b.publishing.Unlock()
	}
}
