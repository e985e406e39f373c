package cluster

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/depbroker/depbroker/test/harness"
)

// Kubectl runs a command that must succeed, and returns its output.
func (a *Admin) Kubectl(args ...string) string {
	a.tb.Helper()
	return a.Must(Program(a.tb, "kubectl"), args...).Stdout
}

// TryKubectl runs a command that may fail.
func (a *Admin) TryKubectl(args ...string) harness.Result {
	a.tb.Helper()
	return a.Exec(Program(a.tb, "kubectl"), args...)
}

// Helm runs a command that must succeed, and returns its output.
func (a *Admin) Helm(args ...string) string {
	a.tb.Helper()
	return a.Must(Program(a.tb, "helm"), args...).Stdout
}

// Apply gives YAML to `kubectl apply`, with any further flags.
func (a *Admin) Apply(yaml string, flags ...string) {
	a.tb.Helper()
	a.Write("applied.yaml", "---\n"+yaml) // or kubectl may take a first brace for JSON
	a.Kubectl(append([]string{"apply", "-f", "applied.yaml"}, flags...)...)
}

// InstallCRDs creates the definitions in some files, and waits until they are served.
func (a *Admin) InstallCRDs(paths ...string) {
	a.tb.Helper()
	files := "--filename=" + strings.Join(paths, ",")
	a.Kubectl("create", files) // some are too large for the annotation that apply adds
	// kubectl wait fails, and does not wait, on a CRD with no conditions yet.
	harness.Eventually(a.tb, "established CRDs", func() bool {
		return a.TryKubectl("wait", "--for=condition=Established", files).Status == 0
	})
}

// InstallLooseCRD defines another project's kind, with no schema.
func (a *Admin) InstallLooseCRD(apiVersion, kind, scope string) {
	group, version, _ := strings.Cut(apiVersion, "/")
	a.tb.Helper()
	a.Write("crd.yaml", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[2]s, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: %[2]s
  names: {plural: %[1]ss, kind: %[4]s}
  scope: %[5]s
  versions: [{name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, strings.ToLower(kind), group, version, kind, scope))
	a.InstallCRDs("crd.yaml")
}

// CreateNamespaces makes those that don't exist yet.
func (a *Admin) CreateNamespaces(names ...string) {
	a.tb.Helper()
	var yaml strings.Builder
	for _, name := range names {
		yaml.WriteString("---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n")
	}
	a.Apply(yaml.String())
}

// DeleteNamespace also does the last step of the namespace controller, which doesn't
// run here. The namespace's objects stay.
func (a *Admin) DeleteNamespace(name string) {
	a.tb.Helper()
	a.Kubectl("delete", "namespace", name, "--wait=false")
	a.Write("finalize.json", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+`"}}`)
	a.Kubectl("replace", "--raw", "/api/v1/namespaces/"+name+"/finalize", "-f", "finalize.json")
}

// Get decodes what `kubectl get ARGS -o json` prints.
func (a *Admin) Get(into any, args ...string) {
	a.tb.Helper()
	if err := json.Unmarshal([]byte(a.Kubectl(append([]string{"get", "-o", "json"}, args...)...)), into); err != nil {
		a.tb.Fatal(err)
	}
}

// Secret returns the keys and values of a Secret.
func (a *Admin) Secret(namespace, name string) map[string]string {
	a.tb.Helper()
	var secret corev1.Secret
	a.Get(&secret, "secret", name, "-n", namespace)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

// Token returns a token of a ServiceAccount, which must exist. With no
// audience, it is for the API server.
func (a *Admin) Token(namespace, serviceAccount string, audiences ...string) string {
	a.tb.Helper()
	args := []string{"create", "token", serviceAccount, "-n", namespace}
	for _, audience := range audiences {
		args = append(args, "--audience", audience)
	}
	return strings.TrimSpace(a.Kubectl(args...))
}
