package dependencies

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
	"github.com/depbroker/depbroker/test/controllertest"
)

// withNewStore returns the same team on another broker.
func (t team) withNewStore() team {
	t.platform = t.platform.For(t.T)
	t.platform.Broker = brokertest.Open(t.T, core.Config{}, web.Options{})
	return t
}

// A laggard is a broker that keeps its first catalog, and so disagrees with the others.
type laggard struct {
	first  sync.Once
	rules  *lifecycle.Rules
	judged sync.Map // the resource versions of the Dependencies that it has reconciled
}

func (l *laggard) controller() controller.Controller {
	c := Controller(Options{})
	start := c.Start
	c.Outdated = nil
	c.Start = func(env *controller.Env) controller.Reconciler {
		reconcile := start(env)
		return func(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
			l.first.Do(func() { l.rules = s })
			if object, _ := env.Get(ctx, c.For, key); object != nil {
				defer l.judged.Store(object.ResourceVersion, true)
			}
			return reconcile(ctx, l.rules, key)
		}
	}
	return c
}

// wantLeft waits until l has reconciled a Dependency, and checks that it wrote no status.
func (l *laggard) wantLeft(t team, d v1.Dependency) {
	t.Helper()
	t.await("the other broker to reconcile "+d.Name, func() (any, bool) { return l.judged.Load(d.ResourceVersion) })
	t.platform.Want(d.ResourceVersion, "dependency "+d.Name, "{.metadata.resourceVersion}")
}

func TestOneOfTwoBrokersKeepsASecret(t *testing.T) {
	p := controllertest.Start(t)
	blue := team{t, p, p.API, "default"}
	green, lagging := blue.withNewStore(), &laggard{}
	stop := p.RunAs("blue", Controller(Options{}))
	blue.app("rbac", 8000, "")
	blue.depend("rbac", "")
	blue.wantReady("rbac", v1.ReasonBound, "")
	blue.depend("typo", "app: rbca")
	unbound := blue.wantReady("typo", v1.ReasonNotInCatalog, "")

	green.platform.RunAs("green", lagging.controller())
	if events := blue.wantEvents("rbac", v1.ReasonBound, "KeptByAnotherBroker"); !strings.Contains(events[1], "default/green ignores the Secret rbac-binding, because the broker default/blue manages it") {
		t.Errorf("the Event says %s", events[1])
	}
	lagging.wantLeft(blue, unbound)
	const state = "{.status.broker} {.status.binding.revision} {.status.uri}"
	blue.app("rbac", 8001, "")
	p.Want("default/blue 2 "+plain("rbac", 8001)["uri"], "dependency rbac", state)
	bound := blue.wantReady("rbac", v1.ReasonBound, "")
	lagging.wantLeft(blue, bound)
	green.wantRecords("rbac", "")

	t.Log("the keeper is away while its Secret is deleted, and comes back with no store")
	stop()
	secret := blue.wantSecret("rbac-binding", plain("rbac", 8001))
	blue.must(p.API.Delete(t.Context(), &secret))
	p.Kubectl("label", "dependency", "rbac", "looked-at=again")
	lagging.wantLeft(blue, blue.wantReady("rbac", v1.ReasonBound, ""))
	blue = blue.withNewStore()
	blue.platform.RunAs("blue", Controller(Options{}))
	blue.wantSecret("rbac-binding", plain("rbac", 8001))
	blue.wantRecords("rbac", "rbac/api 1")

	t.Log("a Secret of release 0.2.0 names no broker")
	p.Kubectl("annotate", "secret", "rbac-binding", controller.BrokerAnnotation+"-")
	p.Want("default/blue 2", "secret rbac-binding", `{.metadata.annotations.depbroker\.dev/broker} {.metadata.annotations.depbroker\.dev/revision}`)

	t.Log("the Secret is handed over")
	p.Kubectl("annotate", "secret", "rbac-binding", "--overwrite", controller.BrokerAnnotation+"=default/green")
	p.Want("default/green 3 "+plain("rbac", 8000)["uri"], "dependency rbac", state)
	blue.wantRecords("rbac", "")
	green.wantRecords("rbac", "rbac/api 1")
	blue.wantSecret("rbac-binding", plain("rbac", 8000))
}

// Helm does not upgrade a CRD, so the broker may run with that of release 0.2.0.
func TestTheCRDMayLackTheNewerStatusFields(t *testing.T) {
	p := controllertest.Start(t)
	own := team{t, p, p.API, "default"}
	const remove = `{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/`
	p.Kubectl("patch", "crd", "dependencies.depbroker.dev", "--type=json", "--patch=["+remove+`broker"}, `+remove+`writtenAt"}]`)
	p.Run(Controller(Options{CountPods: true}))
	own.app("rbac", 8000, "")
	own.depend("rbac", "")
	own.wantStatus("rbac", "rbac/api 1 0/0")
	own.app("rbac", 8001, "")
	p.Want("2 ", "dependency rbac", "{.status.binding.revision} {.status.broker}")
}
