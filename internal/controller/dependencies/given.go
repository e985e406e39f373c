package dependencies

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/store"
)

// givenAnnotation says which app each address in a Secret belongs to, as "rbac/api=remote"
// or, in a bundle, "audit=local,rbac=remote@eu", where eu is the Peer that rbac was imported
// from. A lost store gets that back from here.
const givenAnnotation = v1.Group + "/apps"

func annotateGiven(secret *corev1.Secret, apps []store.Given) {
	entries := make([]string, len(apps))
	for i, g := range apps {
		entries[i] = path.Join(g.App, g.Plan) + "=" + string(g.Side)
		if g.Peer != "" {
			entries[i] += "@" + g.Peer
		}
	}
	if slices.ContainsFunc(apps, func(g store.Given) bool { return g.Guessed }) {
		entries = nil // or the guess would come back as a fact
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, givenAnnotation, strings.Join(entries, ","))
}

// givenIn returns nil if the annotation is missing, or is not as the broker writes it.
func givenIn(secret *corev1.Secret) (apps []store.Given) {
	for entry := range strings.SplitSeq(secret.Annotations[givenAnnotation], ",") {
		name, side, _ := strings.Cut(entry, "=")
		app, plan, _ := strings.Cut(name, "/")
		side, peer, imported := strings.Cut(side, "@")
		if !names.IsLabel(app) || imported && !names.IsHost(peer) || !slices.Contains([]store.Side{store.Local, store.Remote, store.Private}, store.Side(side)) {
			return nil
		}
		apps = append(apps, store.Given{App: app, Plan: plan, Side: store.Side(side), Peer: peer})
	}
	return apps
}

// RemoteApps counts the apps in a Secret that run in another cluster.
func RemoteApps(secret *corev1.Secret) int {
	return len(slices.DeleteFunc(givenIn(secret), func(g store.Given) bool { return g.Side != store.Remote }))
}
