//go:build e2e

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

const everyChartFeature = `
publishers: [platform, "team-*"]
refreshSecrets: true
applyRoutes: true
gateway: {namespace: edge, name: public, internalName: inner, httpsSection: tls, httpSection: plain}
apps: {rbac: {spec: {deployments: [{name: service, public: {port: 8000}}]}}}
policies: {sre: {spec: {namespaces: [sre], blacklist: [rbac]}}}
backup: {existingClaim: backups}
maxBytes: 2000000000
clusterServiceBroker: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
podLabels: {team: "007"}
podAnnotations: {note: "a: b\n{{ c }}"}
imagePullSecrets: [{name: pull}]
nodeSelector: {disk: ssd}
tolerations: [{operator: Exists}]
`

// helmOffline runs a helm command that needs no cluster, on the chart.
func helmOffline(t *testing.T, values string, args ...string) harness.Result {
	t.Helper()
	w := harness.Unbuilt(t)
	w.Write("values.yaml", values)
	return w.Exec(cluster.Program(t, "helm"), append(args, cluster.Chart(), "-n", "platform", "-f", "values.yaml")...)
}

// renderedObject returns an object that `helm template` prints, or else a zero T.
func renderedObject[T any](t *testing.T, values, kind, name string, flags ...string) (object T) {
	t.Helper()
	out := helmOffline(t, values, append([]string{"template", cluster.Name}, flags...)...)
	if out.Status != 0 {
		t.Fatal(out.Stderr)
	}
	for document := range strings.SplitSeq(out.Stdout, "\n---\n") {
		var head metav1.PartialObjectMetadata
		err := yaml.Unmarshal([]byte(document), &head)
		if err == nil && head.Kind == kind && head.Name == name {
			err = yaml.Unmarshal([]byte(document), &object)
		}
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
	}
	return object
}

func TestChartPassesLint(t *testing.T) {
	for _, values := range []string{"", everyChartFeature, threeReplicas, gateOn, "{tls: {enabled: false}, persistence: {enabled: false}}"} {
		if out := helmOffline(t, values, "lint", "--strict"); out.Status != 0 {
			t.Errorf("with %q:\n%s%s", values, out.Stdout, out.Stderr)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for values, want := range map[string]string{
		`refreshSecret: true`:                           "refreshSecret",
		`applyRoutes: "no"`:                             "applyRoutes",
		`publishers: platform`:                          "publishers",
		`publishers: ["a,b"]`:                           "publishers",
		`tls: {existingSecret: "a\nb: c"}`:              "existingSecret",
		`persistence: {size: large}`:                    "size",
		`apps: {../key: {spec: {}}}`:                    "../key",
		`policies: {sre: {}}`:                           "spec",
		`policies: {sre: {spec: {}, grant: [vault]}}`:   "grant",
		`clusterServiceBroker: {passwordIssued: today}`: "passwordIssued",
		`replicas: 2`:                                   "more than one replica needs a database",
		`replicas: -1`:                                  "replicas",
		`database: {url: "postgres://db"}`:              "url",
		`podDisruptionBudget: {maxUnavailable: half}`:   "maxUnavailable",
		`maxBindings: 0`:                                "maxBindings",
		`maxBytes: 1GB`:                                 "maxBytes",
		`backup: {keep: 0}`:                             "keep",
		`key: {replaces: old}`:                          "replaces",
		`dependencies: {enabled: true, secrets: false}`: "could write nothing",
		`peerDoor: {enabled: true}`:                     "needs peerDoor.hostname",
		`{peerDoor: {enabled: true, hostname: a}, tls: {enabled: false}}`:                         "needs tls.enabled",
		`{dependencies: {enabled: true, secrets: false, configMaps: true}, refreshSecrets: true}`: "takes away",
		`kubernetes: false`:                         "nothing to serve",
		`{kubernetes: false, refreshSecrets: true}`: "need kubernetes: true",
	} {
		if out := helmOffline(t, values, "template"); out.Status == 0 || !strings.Contains(out.Stderr, want) {
			t.Errorf("%s: exit status %d and %q, want an error about %q", values, out.Status, out.Stderr, want)
		}
	}
}

func TestOldClusterGivesNoRightToTheClusterServiceBroker(t *testing.T) {
	out := helmOffline(t, "clusterServiceBroker: {enabled: true}", "template", "--kube-version=1.29.0")
	if out.Status == 0 || !strings.Contains(out.Stderr, "set clusterServiceBroker.caBundle") {
		t.Errorf("without the CA: exit status %d and %q", out.Status, out.Stderr)
	}
	out = helmOffline(t, "clusterServiceBroker: {enabled: true, caBundle: -----BEGIN CERTIFICATE-----}", "template", "--kube-version=1.29.0")
	if !strings.Contains(out.Stdout, "kind: ClusterServiceBroker") || strings.Contains(out.Stdout, "clusterservicebrokers") {
		t.Errorf("with the CA, want the object and no right to it:\n%s%s", out.Stdout, out.Stderr)
	}
}

func TestChartRendersAlikeEachTime(t *testing.T) {
	for _, values := range []string{"", everyChartFeature, "{key: {existingSecret: k}, tls: {existingSecret: c}, clusterServiceBroker: {enabled: true}}"} {
		first := helmOffline(t, values, "template")
		if first.Status != 0 || strings.Contains(first.Stdout, "\nkind: Secret") {
			t.Fatalf("want no error and no Secret:\n%s%s", first.Stdout, first.Stderr)
		}
		if diff := cmp.Diff(first, helmOffline(t, values, "template")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestChartGivesNoRightToItsWebhookWithoutAPolicy(t *testing.T) {
	for version, want := range map[string]bool{"1.29.0": false, "1.30.0": true} {
		if out := helmOffline(t, "", "template", "--kube-version", version); out.Status != 0 || strings.Contains(out.Stdout, "validatingwebhookconfigurations") != want {
			t.Errorf("on %s:\n%s%s", version, out.Stdout, out.Stderr)
		}
	}
}

func TestChartTakesTheUsualValues(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	values := "{image: {digest: '" + digest + `'}, service: {type: NodePort, annotations: {a: b}}, extraEnv: [{name: A, value: b}],
		extraVolumes: [{name: more, emptyDir: {}}], extraVolumeMounts: [{name: more, mountPath: /more}]}`
	pod := renderedObject[appsv1.Deployment](t, values, "Deployment", cluster.Name).Spec.Template.Spec
	service, c := renderedObject[corev1.Service](t, values, "Service", cluster.Name), pod.Containers[0]
	_, pinned, _ := strings.Cut(c.Image, "@")
	got := []string{pinned, string(service.Spec.Type), service.Annotations["a"], c.Env[len(c.Env)-1].Name, pod.Volumes[len(pod.Volumes)-1].Name, c.VolumeMounts[len(c.VolumeMounts)-1].MountPath}
	if diff := cmp.Diff([]string{digest, "NodePort", "b", "A", "more", "/more"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestChartGrantsOnlyWhatItsFeaturesNeed(t *testing.T) {
	const read, write = "get list watch", "get list watch create patch delete"
	watching := map[string]string{
		"apps.depbroker.dev": read, "apps/status.depbroker.dev": "patch",
		"catalogpolicies.depbroker.dev": read, "catalogpolicies/status.depbroker.dev": "patch",
		"peers.depbroker.dev": read, "peers/status.depbroker.dev": "patch",
		"clowdapps.cloud.redhat.com": read, "clowdapprefs.cloud.redhat.com": read, "clowdenvironments.cloud.redhat.com": read,
		"nebariapps.reconcilers.nebari.dev": read, "namespaces.": read, "services.": read, "customresourcedefinitions.apiextensions.k8s.io": read,
		"events.events.k8s.io": "create patch", "tokenreviews.authentication.k8s.io": "create", "/openid/v1/jwks": "get",
		"endpointslices.discovery.k8s.io": "list watch",
	}
	for values, features := range map[string][]map[string]string{
		"{kubernetes: false, apps: {a: {spec: {}}}}": nil,
		"":     {watching},
		gateOn: {watching},
		"refreshSecrets: true": {watching, {
			"servicebindings.servicecatalog.k8s.io": read, "serviceinstances.servicecatalog.k8s.io": read, "secrets.": "get patch",
		}},
		"applyRoutes: true": {watching, {
			"httproutes.gateway.networking.k8s.io": write, "backendtrafficpolicies.gateway.envoyproxy.io": write, "apps/finalizers.depbroker.dev": "update",
			"securitypolicies.gateway.envoyproxy.io": write, "middlewares.traefik.io": write,
			"gateways.gateway.networking.k8s.io": "list watch", "gatewayclasses.gateway.networking.k8s.io": "list watch",
		}},
	} {
		want, got := map[string]string{}, map[string]string{}
		for _, feature := range features {
			maps.Copy(want, feature)
		}
		for _, rule := range renderedObject[rbacv1.ClusterRole](t, values, "ClusterRole", "depbroker.platform").Rules {
			for _, url := range rule.NonResourceURLs {
				got[url] += strings.Join(rule.Verbs, " ")
			}
			for _, resource := range rule.Resources {
				got[resource+"."+strings.Join(rule.APIGroups, ",")] += strings.Join(rule.Verbs, " ")
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestChartServiceMonitorVerifiesTheBroker(t *testing.T) {
	type monitor struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []struct {
				Port, Scheme string
				TLSConfig    struct {
					ServerName string
					CA         struct{ Secret corev1.SecretKeySelector }
				}
			}
		}
	}
	if off := renderedObject[*monitor](t, "", "ServiceMonitor", cluster.Name); off != nil {
		t.Error("there is a ServiceMonitor by default")
	}
	spec := renderedObject[monitor](t, everyChartFeature, "ServiceMonitor", cluster.Name).Spec
	service := renderedObject[corev1.Service](t, everyChartFeature, "Service", cluster.Name)
	if len(spec.Endpoints) != 1 || len(spec.Selector.MatchLabels) == 0 {
		t.Fatalf("want one endpoint and a selector: %+v", spec)
	}
	for key, value := range spec.Selector.MatchLabels {
		if service.Labels[key] != value {
			t.Errorf("the Service lacks the label %s=%s", key, value)
		}
	}
	e := spec.Endpoints[0]
	want := []string{service.Spec.Ports[0].Name, "https", "depbroker.platform.svc", "depbroker-tls", "ca.crt"}
	if diff := cmp.Diff(want, []string{e.Port, e.Scheme, e.TLSConfig.ServerName, e.TLSConfig.CA.Secret.Name, e.TLSConfig.CA.Secret.Key}); diff != "" {
		t.Error(diff)
	}
}

func TestChartOnACluster(t *testing.T) {
	c := cluster.Start(t, cluster.Current)
	c.InstallLooseCRD("servicecatalog.k8s.io/v1beta1", "ClusterServiceBroker", "Cluster")
	c.InstallLooseCRD("monitoring.coreos.com/v1", "ServiceMonitor", "Namespaced")
	r := c.Install("platform", everyChartFeature)

	checkPodIsRestricted(t, c, r, r.Pod().Spec)
	checkRegistration(t, c, r)
	checkCertificateNames(t, c.Secret("platform", "depbroker-tls"))
	checkInlineManifests(t, r)
	checkSecretsAreKept(t, c, r)
	checkKeyChange(t, c, r)
	checkLaterPassword(t, c, r)

	r.Upgrade(threeReplicas)
	checkPodIsRestricted(t, c, r, r.Pod().Spec)
	r.Upgrade("") // a strategy's fields must go with it
}

func checkPodIsRestricted(t *testing.T, c *cluster.Cluster, r *cluster.Release, spec corev1.PodSpec) {
	c.Kubectl("label", "namespace", r.Namespace, "--overwrite", "pod-security.kubernetes.io/enforce=restricted")
	create := func(spec corev1.PodSpec) harness.Result {
		text, err := json.Marshal(corev1.Pod{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{Name: "broker", Namespace: r.Namespace}, Spec: spec,
		})
		if err != nil {
			t.Fatal(err)
		}
		c.Write("pod.json", string(text))
		return c.TryKubectl("create", "--dry-run=server", "-f", "pod.json")
	}
	loose := spec
	loose.SecurityContext = nil
	harness.Eventually(t, "the level to be enforced", func() bool { return strings.Contains(create(loose).Stderr, "violates PodSecurity") })

	if out := create(spec); out.Status != 0 {
		t.Errorf("the pod is refused: %s", out.Stderr)
	}
	if !*spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
		t.Error("the root is writable")
	}
}

func checkCertificateNames(t *testing.T, secret map[string]string) {
	pair, err := tls.X509KeyPair([]byte(secret["tls.crt"]), []byte(secret["tls.key"]))
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"depbroker", "depbroker.platform", "depbroker.platform.svc", "depbroker.platform.svc.cluster.local", "localhost", "127.0.0.1"} {
		if err := pair.Leaf.VerifyHostname(host); err != nil {
			t.Error(err)
		}
	}
}

// checkRegistration calls the broker with what service-catalog would read.
func checkRegistration(t *testing.T, c *cluster.Cluster, r *cluster.Release) {
	var registration struct {
		Spec struct {
			URL      string
			CABundle []byte
			AuthInfo struct {
				Basic struct{ SecretRef corev1.SecretReference }
			}
		}
	}
	b := r.Serve()
	defer b.Stop()
	b.Await("the CA and the login", func() bool {
		c.Get(&registration, "clusterservicebroker", cluster.Name)
		return registration.Spec.CABundle != nil && c.TryKubectl("get", "secret", "depbroker-cluster-auth", "-n", r.Namespace).Status == 0
	})
	if got, want := registration.Spec.URL, "https://depbroker.platform.svc"; got != want {
		t.Errorf("url is %s, want %s", got, want)
	}
	ref := registration.Spec.AuthInfo.Basic.SecretRef
	login := c.Secret(ref.Namespace, ref.Name)

	b.Trust(string(registration.Spec.CABundle))
	client := b.Anonymous()
	client.Login = harness.Login{Username: login["username"], Password: login["password"]}
	client.Plan("rbac/service")

	container := r.Pod().Spec.Containers[0]
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		b.Anonymous().Do(http.MethodGet, probe.HTTPGet.Path, nil).Want(http.StatusOK)
	}

	const command = "credentials -n team-a -o service-catalog"
	if out := b.Run(strings.Fields(command)...).Stdout; !strings.Contains(out, "url: "+b.URL+"/namespaces/team-a\n") || !strings.Contains(out, "caBundle:") {
		t.Errorf("%s printed:\n%s", command, out)
	}
}

func checkInlineManifests(t *testing.T, r *cluster.Release) {
	b := r.Serve()
	defer b.Stop()
	sre := b.Client("sre")
	if plans := sre.Plans(); len(plans) > 0 {
		t.Errorf("in spite of the policy, sre sees %v", plans)
	}

	const description = "yes: {{ .Release.Name }} #\n---\n'\"$(HOME)"
	pod := r.Pod()
	r.Upgrade(everyChartFeature + fmt.Sprintf(`---
policies: {sre: null}
apps: {"123": {spec: {description: %q, deployments: [{name: web, public: {port: 80}}]}}}`, description))
	if diff := cmp.Diff(pod, r.Pod()); diff != "" {
		t.Errorf("a change of manifests restarts the pod:\n%s", diff)
	}
	r.Mount()
	b.Await("the new app, and the policy's removal", func() bool { return len(sre.Plans()) == 2 })
	type offering struct{ Name, Description string }
	var catalog struct{ Services []offering }
	sre.Do(http.MethodGet, "/v2/catalog", nil).Decode(&catalog)
	if !slices.Contains(catalog.Services, offering{"123", description}) {
		t.Errorf("the description did not stay %q: %q", description, catalog.Services)
	}
}

func checkSecretsAreKept(t *testing.T, c *cluster.Cluster, r *cluster.Release) {
	read := func() (secrets []map[string]string) {
		for _, name := range []string{"key", "tls", "cluster-auth"} {
			secrets = append(secrets, c.Secret(r.Namespace, "depbroker-"+name))
		}
		return secrets
	}
	installed := read()
	r.Upgrade("clusterServiceBroker: {enabled: true}")
	if !cmp.Equal(installed, read()) {
		t.Error("an upgrade changed a Secret")
	}
	c.Helm("uninstall", cluster.Name, "-n", r.Namespace)
	if deleted := c.Kubectl("get", "pvc", cluster.Name, "-n", r.Namespace, "-o", "jsonpath={.metadata.deletionTimestamp}"); deleted != "" {
		t.Error("uninstalling deleted the store's volume")
	}
	c.Install(r.Namespace, "clusterServiceBroker: {enabled: true}")
	if !cmp.Equal(installed, read()) {
		t.Error("installing again changed a Secret")
	}
}

// The key has just changed, so the password must too.
func checkLaterPassword(t *testing.T, c *cluster.Cluster, r *cluster.Release) {
	c.Write("key", c.Secret(r.Namespace, "new-key")["key"])
	key, err := auth.ReadKey(filepath.Join(c.Dir, "key"))
	if err != nil {
		t.Fatal(err)
	}
	issued := time.Date(2026, 3, 4, 5, 6, 7, 0, time.FixedZone("", 3600))
	r.Upgrade(fmt.Sprintf("{key: {existingSecret: new-key}, clusterServiceBroker: {enabled: true, passwordIssued: %s}}", issued.Format(time.RFC3339)))
	b := r.Serve()
	defer b.Stop()
	b.Await("the new password", func() bool {
		return c.Secret(r.Namespace, "depbroker-cluster-auth")["password"] == key.Password(auth.Cluster, issued)
	})
}
