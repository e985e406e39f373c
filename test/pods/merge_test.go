//go:build pods

package pods

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/depbroker/depbroker/test/clowdertest"
)

const mergingDependency = `
apiVersion: depbroker.dev/v1
kind: Dependency
metadata: {name: checkout, namespace: shop}
spec: {app: dependency-bundle, consumer: checkout, dependencies: [till], mergeSecret: checkout, secretName: checkout-config}
`

const goPod = `
apiVersion: v1
kind: Pod
metadata: {name: app-common-go, namespace: shop}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: app
      image: clowder:1
      env: [{name: ACG_CONFIG, value: /config/cdappconfig.json}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: config, mountPath: /config}]
  volumes: [{name: config, secret: {secretName: checkout-config}}]
`

const jsPod = `
apiVersion: v1
kind: Pod
metadata: {name: app-common-js, namespace: shop}
spec:
  securityContext: {runAsUser: 0} # to read the checkout, whatever its modes
  containers:
    - name: app
      image: clowder:1
      env: [{name: ACG_CONFIG, value: /config/cdappconfig.json}]
      volumeMounts: [{name: config, mountPath: /config}%s]
  volumes: [{name: config, secret: {secretName: checkout-config}}%s]
`

// fromHost gives the items that mount the machine's libraries and some more paths, each after a comma.
func fromHost(paths ...string) (mounts, volumes string) {
	libraries, _ := filepath.Glob("/lib*")
	for i, path := range slices.Concat(libraries, []string{"/usr"}, paths) {
		mounts += fmt.Sprintf(", {name: host%d, mountPath: %q, readOnly: true}", i, path)
		volumes += fmt.Sprintf(", {name: host%d, hostPath: {path: %q}}", i, path)
	}
	return mounts, volumes
}

// startJS starts a pod that has app-common-js, and returns the command that runs it.
// No image with Node.js is at hand, so the pod mounts the machine's, read-only.
func (p platform) startJS() []string {
	p.t.Helper()
	program, script := clowdertest.JS(p.t)
	mounts, volumes := fromHost(program, filepath.Dir(script))
	p.Write("js.yaml", fmt.Sprintf(jsPod, mounts, volumes))
	p.Kubectl("label", "namespace/shop", "pod-security.kubernetes.io/enforce-")
	p.Await("shop to admit a hostPath", func() bool { return p.TryKubectl("create", "-f", "js.yaml").Status == 0 })
	p.Namespaces("shop") // restricted again
	return []string{program, script}
}

func mergedFileFollowsBothInputs(p platform) {
	p.t.Log("Clowder's libraries read a database, Kafka and endpoints from one file, which follows both of its inputs")
	setPassword := func(password string) {
		p.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: checkout, namespace: shop}, stringData: {cdappconfig.json: %q}}", clowdertest.File(password)))
	}
	setPassword("hunter2")
	p.Apply(clowdertest.Provider(8000))
	p.Apply(mergingDependency)
	p.Image("clowder:1", "./test/clowdergo", "sh", "-c", "trap exit TERM; sleep inf & wait")
	p.Wait("shop", "dependency/checkout", "condition=Ready")
	p.Apply(goPod)
	readers := map[string][]string{"pod/app-common-go": {"clowdergo"}, "pod/app-common-js": p.startJS()}
	for pod := range readers {
		p.Wait("shop", pod, "condition=Ready")
	}
	await := func(want string) {
		for pod, command := range readers {
			p.Await(pod+" to read "+want, func() bool {
				return clowdertest.Read(p.t, p.Kubectl(append([]string{"exec", "-n", "shop", pod, "--"}, command...)...)) == want
			})
		}
	}
	await(clowdertest.Want("hunter2", 8000))
	setPassword("hunter3")
	await(clowdertest.Want("hunter3", 8000))
	p.Apply(clowdertest.Provider(9000))
	await(clowdertest.Want("hunter3", 9000))
	p.Kubectl("delete", "-n", "shop", "pod/app-common-go", "pod/app-common-js", "dependency/checkout", "--wait=false")
}
