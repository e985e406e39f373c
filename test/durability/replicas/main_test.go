//go:build durability

// Package replicas tests the built broker over time and in numbers: under long
// load, through rolling restarts, and while its database is away.
package replicas

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A site is what the replicas of one broker share.
type site struct {
	*harness.Workspace
	key   auth.Key
	flags []string
}

// newSite keeps its records in bbolt if databaseURL is "".
func newSite(t *testing.T, databaseURL string) *site {
	t.Helper()
	s := &site{Workspace: harness.New(t), flags: []string{"--manifests", "manifests"}}
	keyFile := filepath.Join(s.Dir, "key")
	var err error
	if s.key, _, err = auth.EnsureKey(keyFile); err != nil {
		t.Fatal(err)
	}
	s.Env = append(s.Env, "DEPBROKER_KEY_FILE="+keyFile)
	if databaseURL != "" {
		s.flags = append(s.flags, "--database-url", databaseURL)
	}
	s.publish(0)
	return s
}

// publish moves rbac's port, and replaces twenty other apps with new ones.
func (s *site) publish(edition int) {
	const app = `---
apiVersion: depbroker.dev/v1
kind: App
metadata: {name: %s, namespace: platform}
spec: {deployments: [{name: api, public: {port: %d}}]}
`
	text := fmt.Sprintf(app, "rbac", 8000+edition)
	for i := range 20 {
		text += fmt.Sprintf(app, fmt.Sprintf("app-%d-%d", edition, i), 80)
	}
	s.Write("manifests/apps.yaml", text)
}

func (s *site) replica() *harness.Broker { return s.Serve(s.flags...) }

func (s *site) replicas() []*harness.Broker {
	return []*harness.Broker{s.replica(), s.replica(), s.replica()}
}

// client is Broker.Client without the cost of a process for each password.
func (s *site) client(b *harness.Broker, namespace string) *harness.Client {
	c := b.Anonymous()
	c.URL += "/namespaces/" + namespace
	c.Login = harness.Login{Username: namespace, Password: s.key.Password(namespace, time.Now())}
	return c
}

func shortOrFull[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}
