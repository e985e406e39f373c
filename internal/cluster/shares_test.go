package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	testcluster "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

func TestANamespaceCannotFillTheCache(t *testing.T) {
	server := testcluster.Start(t, testcluster.Current)
	server.CreateNamespaces("loud", "quiet", "core")
	apply := func(namespace string, from, to int) {
		var objects strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&objects, "---\n{apiVersion: v1, kind: Service, spec: {clusterIP: None}, metadata: {name: s%d, namespace: %s, labels: {depbroker.dev/app: a}, annotations: {depbroker.dev/description: %s}}}\n",
				i, namespace, strings.Repeat("x", 100_000))
		}
		server.Apply(objects.String(), "--server-side")
	}
	apply("loud", 0, 5)

	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	c, err := New(config, "default", "", slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		t.Fatal(err)
	}
	c.Publishers, c.shares.limit = []string{"core"}, 350_000
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- c.Follow(ctx, []*Kind{Service}) }()
	defer func() { stop(); <-ended }()
	count := func(namespace string) int { // of those that are whole
		objects, _ := c.List(ctx, Service, client.InNamespace(namespace))
		return len(slices.DeleteFunc(objects, func(o client.Object) bool { return IsPartial(o) }))
	}
	harness.Eventually(t, "the objects that fit", func() bool { return count("loud") == 3 })

	apply("loud", 5, 7)
	apply("core", 0, 5)
	apply("quiet", 0, 3)
	harness.Eventually(t, "the other namespaces' objects", func() bool { return count("core") == 5 && count("quiet") == 3 })
	if got := count("loud"); got != 3 {
		t.Errorf("the cache has %d of the loud namespace's objects, want 3", got)
	}

	objects, _ := c.List(ctx, Service, client.InNamespace("loud"))
	if len(objects) != 7 {
		t.Errorf("the cache knows of %d of the loud namespace's objects, want all 7", len(objects))
	}

	server.Kubectl("delete", "services", "--all", "-n", "loud", "--wait=false")
	harness.Eventually(t, "the deletions", func() bool { return count("loud") == 0 })
	apply("loud", 7, 10)
	harness.Eventually(t, "the room to be used again", func() bool { return count("loud") == 3 })
}
