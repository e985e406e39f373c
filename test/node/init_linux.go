package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// runInit isolates the node, prints its own pid, and starts the test's commands
// and prints theirs.
func runInit() error {
	if os.Getpid() != 1 {
		return errors.New("init would change this machine's mounts: only the keeper may start it")
	}
	pid, err := os.Readlink("/proc/self") // still the machine's /proc
	if err != nil {
		return err
	}
	if err := isolate(); err != nil {
		return refused(err)
	}
	reapOrphans()
	fmt.Println(pid)
	for commands := json.NewDecoder(os.Stdin); ; {
		var words []string
		if err := commands.Decode(&words); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := startLogged(words); err != nil {
			return err
		}
	}
}

func startLogged(words []string) error {
	log, err := os.OpenFile("/var/log/"+filepath.Base(words[0])+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := command(words)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH")}, log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	fmt.Println(cmd.Process.Pid)
	return nil
}

func reapOrphans() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			for pid := 1; pid > 0; {
				pid, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil) // fails when no child is left
			}
		}
	}()
}

// A setup does its steps until one fails.
type setup struct{ err error }

func (s *setup) mount(source, target, kind string, flags uintptr, options string) {
	if s.err != nil {
		return
	}
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		s.err = fmt.Errorf("mount %s: %w", target, err)
	}
}

func (s *setup) folder(path string) {
	if s.err == nil {
		s.err = os.MkdirAll(path, 0o755)
	}
}

func (s *setup) write(path, text string) {
	if s.err == nil {
		s.err = os.WriteFile(path, []byte(text), 0o644)
	}
}

// useClusterDNS lets the node's daemons find a Service by its name, as pods do. It
// covers the machine's resolv.conf, if there is one, in the node's mounts alone.
func (s *setup) useClusterDNS(resolver string) {
	const settings = "nameserver " + IP + "\nsearch cluster.local\noptions ndots:5\n"
	if strings.HasPrefix(resolver, "/run/") {
		s.folder(filepath.Dir(resolver))
		s.write(resolver, settings)
	} else if resolver != "" {
		s.write("/run/resolv.conf", settings)
		s.mount("/run/resolv.conf", resolver, "", syscall.MS_BIND, "")
	}
}

func isolate() error {
	const bridgeFilter = "/proc/sys/net/bridge/bridge-nf-call-iptables"
	if _, err := os.Stat(bridgeFilter); err != nil {
		return fmt.Errorf("%w: it needs the kernel module br_netfilter", errRuledOut)
	}
	cgroups, err := hierarchies()
	if err != nil {
		return err
	}
	s := setup{err: syscall.Sethostname([]byte("node"))}
	// First, or the mounts below would show on the machine.
	s.mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	s.mount("proc", "/proc", "proc", 0, "")
	resolver, _ := filepath.EvalSymlinks("/etc/resolv.conf") // before /run is hidden, since it may lead there
	s.mount("tmpfs", "/run", "tmpfs", 0, "")
	s.useClusterDNS(resolver)
	for _, folder := range []string{"var/lib", "var/log"} {
		s.folder(folder)
		s.mount(folder, "/"+folder, "", syscall.MS_BIND, "")
	}

	// Settings under net belong to the network namespace, and these to the machine.
	for _, folder := range []string{"/proc/sys/fs", "/proc/sys/kernel", "/proc/sys/vm"} {
		s.mount(folder, folder, "", syscall.MS_BIND, "")
		s.mount("", folder, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
	}
	// The kubelet insists on these values, so it is shown files that have them.
	for setting, value := range map[string]string{"kernel/panic": "10", "kernel/panic_on_oops": "1", "vm/overcommit_memory": "1"} {
		standIn := "/run/" + filepath.Base(setting)
		s.write(standIn, value)
		s.mount(standIn, "/proc/sys/"+setting, "", syscall.MS_BIND, "")
	}
	s.write("/proc/sys/net/ipv4/ip_forward", "1")
	s.write(bridgeFilter, "1")
	// Redirects would use up the rate of ICMP errors, and a call to a Service with no pods would hang.
	s.write("/proc/sys/net/ipv4/conf/all/send_redirects", "0")
	s.write("/proc/sys/net/ipv4/conf/default/send_redirects", "0")

	// Mounted anew, each hierarchy starts at the node's own cgroup.
	s.mount("sysfs", "/sys", "sysfs", syscall.MS_RDONLY, "")
	s.mount("tmpfs", cgroupRoot, "tmpfs", 0, "")
	for option, folder := range cgroups {
		if strings.HasPrefix(option, "name=") {
			option = "none," + option
		}
		s.folder(folder)
		s.mount("cgroup", folder, "cgroup", 0, option)
	}
	// The kubelet's mounts must reach the containers.
	s.mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, "")
	return s.err
}
