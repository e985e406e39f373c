package node

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/need"
)

const (
	apiServiceIP = "10.96.0.1"
	cniPlugins   = "/usr/lib/cni"
)

// findPrograms ends a test that lacks one, and puts the others on the workspace's PATH.
func (n *Node) findPrograms() {
	n.tb.Helper()
	for _, name := range strings.Fields(`nsenter ip iptables conntrack containerd ctr runc busybox ` + cniPlugins + `/bridge
		etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet coredns kubectl helm`) {
		cluster.Program(n.tb, name)
	}
	n.Env = append(n.Env, searchPath())
}

func searchPath() string {
	return "PATH=" + filepath.Join(need.Root(), "bin", "image") + ":" + os.Getenv("PATH") + ":" + filepath.Join(need.Root(), ".programs", "bin")
}

func (n *Node) boot(archive string, sync time.Duration) {
	n.tb.Helper()
	for name, content := range configuration {
		n.Write(name, strings.NewReplacer("$DIR", n.Dir, "$IP", IP, "$SYNC", sync.String()).Replace(content))
	}
	// A bridge with no address of its own takes a pod's, and changes it as pods come and go.
	n.Shell(`ip link set lo up
ip link add pods address 02:00:00:00:00:01 type bridge
ip address add ` + IP + `/24 dev pods
ip link set pods up
ip route add 10.96.0.0/16 dev pods`)

	n.Daemon("containerd", "--config=containerd.toml")
	n.Daemon("etcd", "--data-dir=/run/etcd", "--unsafe-no-fsync", "--log-level=error")
	n.Daemon("kube-apiserver", append(n.APIServerFlags(), "--etcd-servers=http://127.0.0.1:2379",
		"--advertise-address="+IP, "--kubelet-preferred-address-types=InternalIP")...)
	n.Await("containerd", func() bool { return n.ctr("version").Status == 0 })
	n.Load(archive)
	n.Image(Busybox, "")
	n.Image("pause:1", "", "sleep", "inf")
	n.Await("the API server", func() bool { return n.TryKubectl("get", "--raw=/readyz").Status == 0 })

	kubeconfig := "--kubeconfig=" + n.Kubeconfig
	n.Daemon("kubelet", kubeconfig, "--config=kubelet.yaml", "--node-ip="+IP)
	n.Daemon("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
	n.Daemon("kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--root-ca-file=ca.crt", "--flex-volume-plugin-dir=/run/flex")
	// With these zeros, it leaves the kernel's settings alone.
	n.Daemon("kube-proxy", kubeconfig, "--cluster-cidr=10.244.0.0/24", "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	n.Daemon("coredns", "-conf=Corefile")
	n.Volume("store")
	n.Wait("default", "node/node", "condition=Ready")
}

// A SecondCluster is another etcd and API server in the node's network, with a
// token issuer of their own. It has no node, and so no pod runs there.
type SecondCluster struct {
	*cluster.Admin

	node *Node
	kill func()
}

const secondEtcd = "http://127.0.0.1:2479"

// SecondAPIServer is where pods and daemons reach the SecondCluster.
const SecondAPIServer = "https://" + IP + ":6444"

// SecondCluster starts one, and waits until it is ready.
func (n *Node) SecondCluster() *SecondCluster {
	n.tb.Helper()
	const peer = "http://127.0.0.1:2480"
	c := &SecondCluster{Admin: cluster.NewAdmin(n.tb, "https://127.0.0.1:6444", IP), node: n}
	c.Via, c.Patience = n.Via, n.Patience
	c.Env = append(c.Env, "no_proxy=*", "NO_PROXY=*", searchPath())
	n.Daemon("etcd", "--data-dir=/run/second-etcd", "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+secondEtcd, "--advertise-client-urls="+secondEtcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	c.start(c.APIServerFlags())
	return c
}

// UseKeys restarts the API server, which then signs tokens with one key, and publishes
// that and any others. A key is the files NAME.key and NAME.crt in its workspace. The first one is ca.
func (c *SecondCluster) UseKeys(signing string, published ...string) {
	c.node.tb.Helper()
	flags := slices.DeleteFunc(c.APIServerFlags(), func(flag string) bool {
		return strings.HasPrefix(flag, "--service-account-") && strings.Contains(flag, "-key-file=")
	})
	flags = append(flags, "--service-account-signing-key-file="+filepath.Join(c.Dir, signing+".key"))
	for _, key := range append(published, signing) {
		flags = append(flags, "--service-account-key-file="+filepath.Join(c.Dir, key+".crt"))
	}
	c.kill()
	c.start(flags)
}

func (c *SecondCluster) start(flags []string) {
	c.node.tb.Helper()
	c.kill = c.node.Daemon("kube-apiserver", append(flags, "--etcd-servers="+secondEtcd, "--advertise-address="+IP, "--secure-port=6444")...)
	c.node.Await("the second API server", func() bool { return c.TryKubectl("get", "--raw=/readyz").Status == 0 })
}

// Volume adds a PersistentVolume for one more claim of up to 1Gi. There is no
// StorageClass to make them.
func (n *Node) Volume(name string) {
	n.tb.Helper()
	folder := filepath.Join(n.Dir, "volumes", name)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		n.tb.Fatal(err)
	}
	n.Apply(`apiVersion: v1
kind: PersistentVolume
metadata: {name: ` + name + `}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: "` + folder + `"}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]
`)
}

var configuration = map[string]string{
	"cni/pods.conflist": `{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}
  }]
}`,

	"containerd.toml": `version = 2
# The first would write to /opt, and the second load a kernel module.
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "pause:1"
  disable_apparmor = true # its profile would be loaded for the whole machine
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "` + cniPlugins + `"
  conf_dir = "$DIR/cni"
`,

	"kubelet.yaml": `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates:
  KubeletInUserNamespace: true # go on where a kernel setting can't be written
  InPlacePodVerticalScaling: false # it panics without cgroupsPerQOS
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
# Only this test can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$IP]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /run/flex
# A full disk must not cost the images, which can't be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
syncFrequency: $SYNC
`,

	"Corefile": `. {
  bind $IP
  errors
  kubernetes cluster.local {
    kubeconfig $DIR/kubeconfig test
  }
}
`,
}
