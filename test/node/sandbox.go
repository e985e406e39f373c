package node

// A node's processes descend from two more runs of the test binary:
//
//	test → keeper → init → containerd, kubelet, ...
//
// init is process 1 of the new namespaces. It starts the commands that the test
// writes to its stdin, and exits when that closes, as it does however the test
// ends. The kernel then ends the other processes, and drops the mounts and the
// network. The keeper, outside, removes the cgroups and the files.

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	roleVariable   = "TEST_NODE_ROLE"
	ruledOutStatus = 77
)

var errRuledOut = errors.New("this machine can't run a node")

var inMain bool

// Main runs a package's tests, or else plays a part in one of their nodes.
func Main(m *testing.M) {
	var err error
	switch os.Getenv(roleVariable) {
	case "keeper":
		err = runKeeper()
	case "init":
		err = runInit()
	default:
		inMain = true
		m.Run()
		return
	}
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	if isRuledOut(err) {
		os.Exit(ruledOutStatus)
	}
	os.Exit(1)
}

func isRuledOut(err error) bool {
	var exit *exec.ExitError
	return errors.Is(err, errRuledOut) || errors.As(err, &exit) && exit.ExitCode() == ruledOutStatus
}

// command has no deadline, for what must run to its end even after the test has.
func command(words []string) *exec.Cmd {
	return exec.CommandContext(context.Background(), words[0], words[1:]...)
}

func inRole(role string) (*exec.Cmd, error) {
	self, err := os.Executable()
	cmd := command([]string{self})
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd, err
}

type sandbox struct {
	pid      string // of init, as the test sees it
	commands io.WriteCloser
	pids     *bufio.Reader // of the commands, as the node sees them
}

// startSandbox skips the test, in CI too, if the kernel or a lack of privileges
// rules it out. The folder is removed with the sandbox.
func startSandbox(tb testing.TB, folder string) *sandbox {
	tb.Helper()
	if !inMain {
		tb.Fatal("TestMain must call node.Main")
	}
	keeper, err := inRole("keeper")
	var stderr bytes.Buffer
	keeper.Dir, keeper.Stderr = folder, &stderr
	commands, inErr := keeper.StdinPipe()
	stdout, outErr := keeper.StdoutPipe()
	if err := errors.Join(err, inErr, outErr); err != nil {
		tb.Fatal(err)
	}
	detach(keeper)
	if err := keeper.Start(); err != nil {
		tb.Fatal(err)
	}
	stop := func() error { return errors.Join(commands.Close(), keeper.Wait()) }
	pids := bufio.NewReader(stdout)
	pid, err := pids.ReadString('\n')
	if err != nil {
		if err = stop(); isRuledOut(err) {
			tb.Skip(stderr.String())
		}
		tb.Fatalf("start the node: %v\n%s", err, &stderr)
	}
	tb.Cleanup(func() {
		if err := stop(); err != nil {
			tb.Errorf("stop the node: %v\n%s", err, &stderr)
		}
	})
	return &sandbox{pid: strings.TrimSpace(pid), commands: commands, pids: pids}
}

func (s *sandbox) start(words []string) (pid string, err error) {
	if err := json.NewEncoder(s.commands).Encode(words); err != nil {
		return "", err
	}
	pid, err = s.pids.ReadString('\n')
	return strings.TrimSpace(pid), err
}

// enter returns the words that run a command in one of the sandbox's namespaces.
func (s *sandbox) enter(namespace string) []string {
	return []string{"nsenter", "--target", s.pid, namespace, "--"}
}
