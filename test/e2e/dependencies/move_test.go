//go:build e2e

package dependencies

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

const (
	localHost  = "rbac-api.platform.svc"
	remoteHost = "rbac.eu.example.com"
)

// Each namespace has these Dependencies, and one pod for each.
var moving = map[string]string{
	"plain":  "app: rbac, consumer: cart",
	"bundle": "app: dependency-bundle, consumer: cart, dependencies: [audit], optionalDependencies: [rbac]",
}

// A move is of rbac to a peer. rbac and audit are isolated here.
type move struct {
	*platform
	*rand.Rand
	database *pgtest.Server
	url      string
	goBack   func()
	release  *cluster.Release
	broker   *harness.Broker
	peer     *exporter
	slow     atomic.Bool                 // a webhook delays each write of a Secret
	serves   map[string]bool             // by namespace
	pods     map[client.ObjectKey]string // the Secret's values when each started

	// The watches check every version of each object against these.
	mu    sync.Mutex
	moved map[client.ObjectKey]bool // the Secrets that have had the remote app since serves last named them
	bound map[string]bool           // the namespaces that must have their rule for audit
}

func TestRandomFaultsNeverUndoAMove(t *testing.T) {
	t.Parallel()
	m := startMove(t)
	faults := []func(){
		m.moveOne, m.moveOne, m.replacePod, m.replacePod, m.replacePod, m.checkpoint, m.goBackInTime, m.goBackInTime, m.restoreNamespace,
		func() { m.peer.set(pickOf(m.Rand, offering, failing, withdrawn, away)) }, func() { m.slow.Store(m.IntN(2) == 0) },
	}
	// These are slow, or leave NetworkPolicies that lose no rule, so each comes once.
	last := max(*rounds/4, 3) - 1
	once := map[int]func(){last - 1: m.freezeLeader, last: m.loseStore}
	for round := 0; round <= last; round++ {
		for step := range 20 {
			fault := pickOf(m.Rand, faults...)
			if step == 10 && once[round] != nil {
				fault = once[round]
			}
			fault()
			for range 3 {
				m.checkVerdict()
				time.Sleep(time.Duration(m.IntN(150)) * time.Millisecond) // to meet the broker at different steps
			}
		}
		m.settle()
		m.serve(namespaces...)
		m.settle()
		harness.Eventually(t, "the local app to be free to go", func() bool { return m.verdict().CanGo })
		m.serve()
		m.settle()
	}
}

func pickOf[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func startMove(t *testing.T) *move {
	m := &move{
		platform: start(t), Rand: rand.New(rand.NewPCG(*seed, 23)), database: pgtest.Start(t),
		pods: map[client.ObjectKey]string{}, moved: map[client.ObjectKey]bool{}, bound: map[string]bool{},
	}
	m.peer, m.url = startExporter(t, m.checkReport), m.database.NewDatabase()
	m.release = m.Install("platform", "{dependencies: {enabled: true}, applyNetworkPolicies: true, peerSecrets: [eu], database: {existingSecret: db}}")
	m.Kubectl("create", "secret", "generic", "db", "-n", "platform", "--from-literal=url="+m.url)
	m.Kubectl("create", "secret", "generic", "eu", "-n", "platform", "--from-literal=password=any")
	m.delayWrites(&m.slow)
	for _, app := range []string{"rbac", "audit"} {
		m.apply("App", "platform", app, "isolate: true, deployments: [{name: api, public: {port: 8000}}]")
		m.must(cluster.ApplyYAML(t.Context(), m.api, fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {namespace: platform, name: %s-api}, spec: {selector: {app: %[1]s}, ports: [{port: 8000}]}}", app)))
	}
	m.serve()
	for _, namespace := range namespaces {
		m.Kubectl("create", "serviceaccount", "default", "-n", namespace)
		for name, spec := range moving {
			m.apply("Dependency", namespace, name, spec)
		}
	}
	m.watch(&corev1.SecretList{}, m.checkSecret)
	m.watch(&networkingv1.NetworkPolicyList{}, m.checkPolicy)
	m.broker = m.release.Serve()
	m.settle()
	m.checkpoint()
	return m
}

// watch calls check, under the lock, with every version of the objects that the broker writes.
func (m *move) watch(list client.ObjectList, check func(client.Object, watch.EventType)) {
	// From the latest version, a watch would time out while the API server's cache lags behind etcd.
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	events, err := m.api.Watch(m.t.Context(), list, client.HasLabels{"depbroker.dev/managed"}, fromCache)
	m.must(err)
	var watching sync.WaitGroup
	m.t.Cleanup(watching.Wait)
	watching.Go(func() {
		for event := range events.ResultChan() {
			if object, ok := event.Object.(client.Object); ok {
				m.mu.Lock()
				check(object, event.Type)
				m.mu.Unlock()
			}
		}
		if m.t.Context().Err() == nil {
			m.t.Errorf("the watch of %T has ended", list)
		}
	})
}

func valuesOf(secret *corev1.Secret) string {
	return string(secret.Data["uri"]) + string(secret.Data["cdappconfig.json"])
}

func (m *move) checkSecret(object client.Object, _ watch.EventType) {
	key, values := client.ObjectKeyFromObject(object), valuesOf(object.(*corev1.Secret))
	remote := strings.Contains(values, remoteHost)
	if m.moved[key] && !remote {
		m.t.Errorf("seed %d: %s had moved, and now holds %s", *seed, key, values)
	}
	m.moved[key] = remote && m.serves[key.Namespace]
}

func (m *move) checkPolicy(object client.Object, event watch.EventType) {
	for namespace, bound := range m.bound {
		if bound && strings.HasPrefix(object.GetName(), "audit") && (event == watch.Deleted || !admits(object, namespace)) {
			m.t.Errorf("seed %d: %s is bound to audit, and has lost its rule", *seed, namespace)
		}
	}
}

func admits(policy client.Object, namespace string) bool {
	return render.AllowedBy(policy.(*networkingv1.NetworkPolicy)).Admits(namespace, "8000")
}

// checkReport is for each list of dependents that the peer gets.
func (m *move) checkReport(report string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, moved := range m.moved {
		if moved && m.bound[key.Namespace] && !strings.Contains(report, `"`+key.Namespace+`"`) && m.peer.reported[key.Namespace] {
			m.t.Errorf("seed %d: %s has moved, and the report has lost it: %s", *seed, key, report)
		}
	}
	for _, namespace := range namespaces {
		m.peer.reported[namespace] = m.bound[namespace] && m.serves[namespace] && strings.Contains(report, `"`+namespace+`"`)
	}
}

func (m *move) verdict() (detail query.MoveDetail) {
	m.broker.Admin().Do(http.MethodGet, "/admin/v1/apps/rbac/move", nil).Want(http.StatusOK).Decode(&detail)
	return detail
}

// checkVerdict also wants a rule for each pod that calls the local rbac.
func (m *move) checkVerdict() {
	verdict, policy := m.verdict(), &networkingv1.NetworkPolicy{}
	m.must(m.api.Get(m.t.Context(), client.ObjectKey{Namespace: "platform", Name: "rbac-api-dependents"}, policy))
	for pod, values := range m.pods {
		if strings.Contains(values, localHost) && (verdict.CanGo || !admits(policy, pod.Namespace)) {
			m.t.Fatalf("seed %d: the pod %s has the local address, the rules are %v, and the verdict is %+v", *seed, pod, render.AllowedBy(policy), verdict)
		}
	}
}

// serve has the remote app serve these namespaces, and no others.
func (m *move) serve(some ...string) {
	var entries []string
	m.mu.Lock()
	m.serves = map[string]bool{}
	for _, namespace := range some {
		m.serves[namespace], entries = true, append(entries, namespace+"/cart")
	}
	maps.DeleteFunc(m.moved, func(key client.ObjectKey, _ bool) bool { return !m.serves[key.Namespace] })
	m.mu.Unlock()
	m.apply("Peer", "", "eu", fmt.Sprintf(`import: {url: %q, secretName: eu, apps: [rbac], hostnames: [%s], serves: {rbac: [%s]}}`, m.peer.URL+"/peers/us", remoteHost, strings.Join(entries, ", ")))
}

func (m *move) moveOne() {
	m.serve(append(slices.Collect(maps.Keys(m.serves)), pickOf(m.Rand, namespaces...))...)
}

func (m *move) checkpoint()   { m.goBack = m.database.Checkpoint(m.url) }
func (m *move) goBackInTime() { m.goBack() }

func (m *move) loseStore() {
	m.broker.Signal(os.Kill)
	m.url = m.database.NewDatabase()
	m.Kubectl("patch", "secret/db", "-n", "platform", "-p", fmt.Sprintf(`{"stringData": {"url": %q}}`, m.url))
	m.peer.set(away)
	m.broker = m.release.Serve()
	m.checkpoint()
}

// freezeLeader has everybody move while the leader is frozen, so that all that it remembers is wrong.
func (m *move) freezeLeader() {
	frozen := m.broker
	m.release = m.release.Replica()
	m.broker = m.release.Serve()
	thaw := frozen.Freeze()
	m.serve(namespaces...)
	m.settle()
	thaw()
	frozen.Await("the old leader to notice", func() bool { return strings.Contains(frozen.Logs(), "the Lease was lost") })
	frozen.Stop()
}

func (m *move) secretOf(key client.ObjectKey) *corev1.Secret {
	secret := &corev1.Secret{}
	m.must(client.IgnoreNotFound(m.api.Get(m.t.Context(), client.ObjectKey{Namespace: key.Namespace, Name: key.Name + "-binding"}, secret)))
	return secret
}

func (m *move) replacePod() {
	m.startPod(client.ObjectKey{Namespace: pickOf(m.Rand, namespaces...), Name: pickOf(m.Rand, "plain", "bundle")})
}

// startPod stands in for the kubelet. The new pod runs before the old one goes, as in a roll.
func (m *move) startPod(key client.ObjectKey) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, GenerateName: key.Name + "-", Labels: map[string]string{"for": key.Name}}}
	pod.Spec.Containers = []corev1.Container{{Name: "app", Image: "app", EnvFrom: []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: key.Name + "-binding"}}},
	}}}
	var old corev1.PodList
	m.must(m.api.List(m.t.Context(), &old, client.InNamespace(key.Namespace), client.MatchingLabels(pod.Labels)))
	m.must(m.api.Create(m.t.Context(), pod))
	before, now := pod.DeepCopy(), metav1.Now()
	m.pods[key] = valuesOf(m.secretOf(key))
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now}},
		ContainerStatuses: []corev1.ContainerStatus{{Name: "app", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}}},
	}
	m.must(m.api.Status().Patch(m.t.Context(), pod, client.MergeFrom(before)))
	for i := range old.Items {
		m.must(m.api.Delete(m.t.Context(), &old.Items[i], client.GracePeriodSeconds(0)))
	}
}

// restoreNamespace does as Velero does: Secrets come back first and with no owner, and Dependencies with no status.
func (m *move) restoreNamespace() {
	namespace := pickOf(m.Rand, namespaces...)
	m.mu.Lock()
	m.bound[namespace] = false
	m.mu.Unlock()
	m.must(m.api.DeleteAllOf(m.t.Context(), &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0)))
	maps.DeleteFunc(m.pods, func(key client.ObjectKey, _ string) bool { return key.Namespace == namespace })
	m.must(m.api.DeleteAllOf(m.t.Context(), &v1.Dependency{}, client.InNamespace(namespace)))
	for name, spec := range moving {
		secret := m.secretOf(client.ObjectKey{Namespace: namespace, Name: name})
		harness.Eventually(m.t, "the Secret to lose its owner", func() bool {
			return m.api.Patch(m.t.Context(), secret, client.RawPatch("application/merge-patch+json", []byte(`{"metadata": {"ownerReferences": null}}`))) == nil
		})
		m.apply("Dependency", namespace, name, spec)
	}
	for name := range moving {
		key := client.ObjectKey{Namespace: namespace, Name: name}
		harness.Eventually(m.t, key.String()+" to be taken back", func() bool { return m.dependency(key).Status.Binding.Name != "" })
		m.awaitRules(key)
		m.startPod(key)
	}
}

func (m *move) dependency(key client.ObjectKey) (d v1.Dependency) {
	m.must(m.api.Get(m.t.Context(), key, &d))
	return d
}

// awaitRules waits for those that a Dependency's Secret needs, and from then on holds the broker to them.
func (m *move) awaitRules(key client.ObjectKey) {
	harness.Eventually(m.t, "the rules of "+key.String(), func() bool {
		values, all := valuesOf(m.secretOf(key)), true
		for _, app := range []string{"rbac", "audit"} {
			policy := &networkingv1.NetworkPolicy{}
			m.must(client.IgnoreNotFound(m.api.Get(m.t.Context(), client.ObjectKey{Namespace: "platform", Name: app + "-api-dependents"}, policy)))
			all = all && (admits(policy, key.Namespace) || !strings.Contains(values, app+"-api.platform.svc"))
		}
		return all
	})
}

// settle ends the faults, and replaces pods until each has the side that serves asks for.
func (m *move) settle() {
	m.peer.set(offering)
	m.slow.Store(false)
	for _, namespace := range namespaces {
		host := map[bool]string{false: localHost, true: remoteHost}[m.serves[namespace]]
		for name := range moving {
			key := client.ObjectKey{Namespace: namespace, Name: name}
			harness.Eventually(m.t, fmt.Sprint(key, " to be bound to ", host), func() bool {
				return meta.IsStatusConditionTrue(m.dependency(key).Status.Conditions, v1.ConditionReady) && strings.Contains(valuesOf(m.secretOf(key)), host)
			})
			m.awaitRules(key)
		}
	}
	var replaced time.Time
	harness.Eventually(m.t, "every pod to be current", func() bool {
		current, due := true, time.Since(replaced) > time.Second
		for _, namespace := range namespaces {
			for name := range moving {
				key := client.ObjectKey{Namespace: namespace, Name: name}
				if m.dependency(key).Status.Pods == "1/1" && m.pods[key] == valuesOf(m.secretOf(key)) {
					continue
				}
				if current = false; due {
					m.startPod(key)
					replaced = time.Now()
				}
			}
		}
		return current
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, namespace := range namespaces {
		m.bound[namespace] = true
	}
}
