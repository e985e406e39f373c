package cluster

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/depbroker/depbroker/test/harness"
)

// Kubectl runs a command that must succeed, and returns its output.
func (c *Cluster) Kubectl(args ...string) string {
	c.tb.Helper()
	return c.Must(Program(c.tb, "kubectl"), args...).Stdout
}

// TryKubectl runs a command that may fail.
func (c *Cluster) TryKubectl(args ...string) harness.Result {
	c.tb.Helper()
	return c.Exec(Program(c.tb, "kubectl"), args...)
}

// Apply gives YAML to `kubectl apply`, with any further flags.
func (c *Cluster) Apply(yaml string, flags ...string) {
	c.tb.Helper()
	c.Write("applied.yaml", yaml)
	c.Kubectl(append([]string{"apply", "-f", "applied.yaml"}, flags...)...)
}

// InstallCRDs creates the definitions in some files, and waits until they are served.
func (c *Cluster) InstallCRDs(paths ...string) {
	c.tb.Helper()
	files := "--filename=" + strings.Join(paths, ",")
	c.Kubectl("create", files) // some are too large for the annotation that apply adds
	// kubectl wait fails, and does not wait, on a CRD with no conditions yet.
	harness.Eventually(c.tb, "established CRDs", func() bool {
		return c.TryKubectl("wait", "--for=condition=Established", files).Status == 0
	})
}

// CreateNamespaces makes those that don't exist yet.
func (c *Cluster) CreateNamespaces(names ...string) {
	c.tb.Helper()
	var yaml strings.Builder
	for _, name := range names {
		yaml.WriteString("---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n")
	}
	c.Apply(yaml.String())
}

// Get decodes what `kubectl get ARGS -o json` prints.
func (c *Cluster) Get(into any, args ...string) {
	c.tb.Helper()
	if err := json.Unmarshal([]byte(c.Kubectl(append([]string{"get", "-o", "json"}, args...)...)), into); err != nil {
		c.tb.Fatal(err)
	}
}

// Secret returns the keys and values of a Secret.
func (c *Cluster) Secret(namespace, name string) map[string]string {
	c.tb.Helper()
	var secret corev1.Secret
	c.Get(&secret, "secret", name, "-n", namespace)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

// Token returns a token of a ServiceAccount, which must exist. With no
// audience, it is for the API server.
func (c *Cluster) Token(namespace, serviceAccount string, audiences ...string) string {
	c.tb.Helper()
	args := []string{"create", "token", serviceAccount, "-n", namespace}
	for _, audience := range audiences {
		args = append(args, "--audience", audience)
	}
	return strings.TrimSpace(c.Kubectl(args...))
}
