package cluster

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// Name is that of every release, and so of its Deployment, Service and ServiceAccount.
const Name = "depbroker"

// Chart returns the chart's folder.
func Chart() string { return filepath.Join(need.Root(), "charts", "depbroker") }

// A Release is the chart, installed.
type Release struct {
	Namespace string
	Output    string // of the last install or upgrade, with the chart's notes
	Binary    string // to run in place of the one that the tests build

	cluster *Cluster
	pod     *harness.Workspace // outlives a broker, as a volume does
	address string             // likewise, as a Service does
}

// Install runs `helm install` with values in YAML. It creates the namespace.
func (c *Cluster) Install(namespace, values string) *Release {
	c.tb.Helper()
	return c.InstallChart(Chart(), namespace, values)
}

// InstallChart is Install for the chart in another folder, such as a release's.
// Upgrades are to today's chart.
func (c *Cluster) InstallChart(chart, namespace, values string) *Release {
	c.tb.Helper()
	r := &Release{Namespace: namespace, cluster: c}
	r.helm(chart, values, "install", "--create-namespace")
	return r
}

// Upgrade runs `helm upgrade` with these values alone. It restarts no broker:
// stop it and call Serve again, or call Mount.
func (r *Release) Upgrade(values string) {
	r.cluster.tb.Helper()
	r.helm(Chart(), values, "upgrade", "--reset-values")
}

// UpgradeReusing is Upgrade with --reuse-values, which also keeps the last
// chart's defaults in place of today's.
func (r *Release) UpgradeReusing(values string) {
	r.cluster.tb.Helper()
	r.helm(Chart(), values, "upgrade", "--reuse-values")
}

func (r *Release) helm(chart, values string, command ...string) {
	r.cluster.tb.Helper()
	r.cluster.Write("values.yaml", values)
	r.Output = r.cluster.Helm(append(command, Name, chart, "-n", r.Namespace, "-f", "values.yaml")...)
}

// Replica returns r with another pod, which has its own address and volumes.
func (r *Release) Replica() *Release {
	return &Release{Namespace: r.Namespace, Output: r.Output, cluster: r.cluster}
}

// Pod returns the Deployment's template.
func (r *Release) Pod() corev1.PodTemplateSpec {
	r.cluster.tb.Helper()
	var deployment appsv1.Deployment
	r.cluster.Get(&deployment, "deployment", Name, "-n", r.Namespace)
	return deployment.Spec.Template
}

// CAFile returns the path of the CA behind a started broker's certificate.
func (r *Release) CAFile() string { return filepath.Join(r.pod.Dir, "etc/depbroker/tls/ca.crt") }

// LoseStore deletes a stopped broker's bbolt file, and with it every last good version.
func (r *Release) LoseStore() { r.pod.Remove("var/lib/depbroker/store.db") }

// Serve starts the broker, and waits until it is ready. It has the Deployment's
// arguments, environment and volumes, and its ServiceAccount's rights. Its Run
// is like `kubectl exec`. A later broker of r has the same URL and store.
func (r *Release) Serve() *harness.Broker {
	r.cluster.tb.Helper()
	b := r.Prepare()()
	b.AwaitReady()
	return b
}

// Prepare does the part of Serve that needs the API server. The function that
// it returns starts the broker, and waits only until it listens.
func (r *Release) Prepare() (start func() *harness.Broker) {
	c := r.cluster
	c.tb.Helper()
	spec := r.Mount()
	container := spec.Containers[0]
	moves := []string{
		fmt.Sprint("--listen=:", container.Ports[0].ContainerPort), "--listen=" + r.address,
		"//" + Name + "." + r.Namespace + ".svc", "//" + r.address,
	}
	for _, mount := range container.VolumeMounts {
		moves = append(moves, mount.MountPath, filepath.Join(r.pod.Dir, mount.MountPath))
	}
	move := strings.NewReplacer(moves...).Replace

	var args []string
	for _, arg := range container.Args {
		args = append(args, move(arg))
	}
	args = append(args, "--check-targets=false") // it runs on the host, where no test may look up a remote app's name
	w := r.As(spec.ServiceAccountName)
	w.Binary = cmp.Or(r.Binary, w.Binary)
	for _, variable := range container.Env {
		value := move(variable.Value)
		if from := variable.ValueFrom; from != nil {
			value = c.Secret(r.Namespace, from.SecretKeyRef.Name)[from.SecretKeyRef.Key]
		}
		w.Env = append(w.Env, variable.Name+"="+value)
	}
	return func() *harness.Broker {
		c.tb.Helper()
		b := w.StartBroker(args...)
		if ca, err := os.ReadFile(r.CAFile()); err == nil {
			b.Trust(string(ca))
		}
		return b
	}
}

// As returns a workspace whose programs have the rights of one of the release's ServiceAccounts.
func (r *Release) As(serviceAccount string) *harness.Workspace {
	c := r.cluster
	c.tb.Helper()
	w := harness.New(c.tb)
	w.Write("kubeconfig", c.kubeconfig(c.Token(r.Namespace, serviceAccount), r.Namespace))
	w.Env = append(w.Env, "KUBECONFIG="+filepath.Join(w.Dir, "kubeconfig"))
	return w
}

// Mount brings the pod's ConfigMap and Secret volumes up to date, as a kubelet
// would, and returns its spec.
func (r *Release) Mount() corev1.PodSpec {
	c := r.cluster
	c.tb.Helper()
	if r.pod == nil {
		r.pod, r.address = harness.Unbuilt(c.tb), fmt.Sprint("127.0.0.1:", need.Port(c.tb))
	}
	spec := r.Pod().Spec
	folders := map[string]string{}
	for _, mount := range spec.Containers[0].VolumeMounts {
		folders[mount.Name] = mount.MountPath
		if err := os.MkdirAll(filepath.Join(r.pod.Dir, mount.MountPath), 0o750); err != nil {
			c.tb.Fatal(err)
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Secret != nil:
			r.project(folders[volume.Name], c.Secret(r.Namespace, volume.Secret.SecretName), volume.Secret.Items)
		case volume.ConfigMap != nil:
			var configMap corev1.ConfigMap
			c.Get(&configMap, "configmap", volume.ConfigMap.Name, "-n", r.Namespace)
			r.project(folders[volume.Name], configMap.Data, volume.ConfigMap.Items)
		}
	}
	return spec
}

// project makes a folder hold data, or only the items of it if there are any.
func (r *Release) project(folder string, data map[string]string, items []corev1.KeyToPath) {
	tb := r.cluster.tb
	tb.Helper()
	files := data
	if len(items) > 0 {
		files = map[string]string{}
		for _, item := range items {
			content, found := data[item.Key]
			if !found {
				tb.Fatalf("the volume at %s has no key %s", folder, item.Key)
			}
			files[item.Path] = content
		}
	}
	for name, content := range files {
		r.pod.Write(filepath.Join(folder, name), content)
	}
	entries, err := os.ReadDir(filepath.Join(r.pod.Dir, folder))
	if err != nil {
		tb.Fatal(err)
	}
	for _, entry := range entries {
		if _, kept := files[entry.Name()]; !kept {
			r.pod.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
