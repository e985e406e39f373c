package cluster

import (
	"strings"
	"testing"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestNamespacesTakeTurns(t *testing.T) {
	queue := newQueue("", workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer queue.ShutDown()
	for name := range strings.FieldsSeq("big/1 big/2 big/3 big/1 big/4 small/1 other/1 other/2") {
		var r reconcile.Request
		r.Namespace, r.Name, _ = strings.Cut(name, "/")
		queue.Add(r)
	}
	var order []string
	for queue.Len() > 0 {
		r, _ := queue.Get()
		order = append(order, r.String())
		queue.Done(r)
	}
	if got, want := strings.Join(order, " "), "big/1 small/1 other/1 big/2 other/2 big/3 big/4"; got != want {
		t.Errorf("the order is %s, want %s", got, want)
	}
}
