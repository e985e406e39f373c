package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/depbroker/depbroker/internal/need"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"depbroker": main})
}

// TestScripts runs testdata/*.txtar, which have these commands of their own:
//
//	serve ARGS...     start a broker on a free port, with its output in serve.out
//	                  and serve.log, and set $DEPBROKER_URL
//	reload FROM TO    move a file, and wait until the broker has tried to load it
//	stop              send SIGTERM, and require a clean exit
//	exits N ARGS...   run depbroker, and require exit status N
//	needs PROGRAM...  skip the script, or fail in CI, if one is missing
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			// A script that starts no broker must not reach one at the default URL.
			env.Setenv("DEPBROKER_URL", "unset")
			env.Values[scriptKey{}] = &script{tb: env.T().(testing.TB)}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve":  command((*script).serve),
			"reload": command((*script).reload),
			"stop":   command((*script).stop),
			"exits":  command((*script).exits),
			"needs":  command((*script).needs),
		},
	})
}

type scriptKey struct{}

type script struct {
	*testscript.TestScript
	tb     testing.TB
	broker *exec.Cmd
}

func command(run func(*script, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		s := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		run(s, args)
	}
}

var (
	listening = regexp.MustCompile(`"msg":"listening","url":"(http://[^"]+)"`)
	loadEnded = regexp.MustCompile(`"msg":"(catalog loaded|reload failed)`)
)

func (s *script) serve(args []string) {
	broker := exec.Command("depbroker", slices.Concat([]string{"serve", "--listen", "127.0.0.1:0"}, args)...)
	broker.Dir, broker.Env = s.MkAbs("."), []string{"GORACE=" + s.Getenv("GORACE")}
	broker.Stdout, broker.Stderr = s.create("serve.out"), s.create("serve.log")
	s.Check(broker.Start())
	s.Defer(func() {
		if broker.Process.Kill() == nil {
			_ = broker.Wait() // it can only report the kill
		}
	})
	s.broker = broker
	s.Setenv("DEPBROKER_URL", s.await(listening, 0)[1])
}

func (s *script) create(name string) *os.File {
	file, err := os.Create(s.MkAbs(name))
	s.Check(err)
	s.Defer(func() { file.Close() })
	return file
}

func (s *script) reload(args []string) {
	logged := len(s.ReadFile("serve.log"))
	s.Check(os.Rename(s.MkAbs(args[0]), s.MkAbs(args[1])))
	s.await(loadEnded, logged)
}

// await returns the first match in the broker's log after an offset.
func (s *script) await(pattern *regexp.Regexp, offset int) []string {
	deadline, poll := time.After(time.Minute), time.Tick(10*time.Millisecond)
	for {
		log := s.ReadFile("serve.log")
		if match := pattern.FindStringSubmatch(log[offset:]); match != nil {
			return match
		}
		select {
		case <-poll:
		case <-deadline:
			s.Fatalf("no line matches %s in the log:\n%s", pattern, log)
		}
	}
}

func (s *script) stop([]string) {
	s.Check(s.broker.Process.Signal(syscall.SIGTERM))
	s.Check(s.broker.Wait())
}

func (s *script) exits(args []string) {
	status := 0
	var exit *exec.ExitError
	if err := s.Exec("depbroker", args[1:]...); errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		s.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		s.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func (s *script) needs(programs []string) {
	for _, program := range programs {
		need.Program(s.tb, program)
	}
}

func TestEveryCommandHasAnExampleInItsHelp(t *testing.T) {
	help := func(args ...string) []byte {
		text, err := exec.Command("depbroker", append(args, "--help")...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllSubmatch(help(), -1)
	if len(commands) == 0 {
		t.Fatal("the help lists no command")
	}
	for _, match := range commands {
		if name := string(match[1]); name != "help" && !bytes.Contains(help(name), []byte("Examples:\n  depbroker "+name)) {
			t.Errorf("the help of %s has no example", name)
		}
	}
}
