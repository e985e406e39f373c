package launch

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// The exit statuses of a shell.
const (
	cannotRun = 126
	notFound  = 127
	bySignal  = 128 // plus its number
)

// Signals holds back the signals that would end this process before it has cleaned up.
type Signals chan os.Signal

// HoldSignals catches those signals for the rest of the process's life. It leaves out a
// signal that is ignored, as under nohup, so that the command ignores it too.
func HoldSignals() Signals {
	held := make(Signals, len(passedOn))
	for _, s := range passedOn {
		if !signal.Ignored(s) {
			signal.Notify(held, s)
		}
	}
	return held
}

// Run runs a command on this process's own input and output, passes signals on to
// it, and returns its exit status. After a signal, it doesn't start the command.
func (held Signals) Run(args, env []string) (status int, _ error) {
	if len(held) > 0 {
		number, _ := (<-held).(syscall.Signal)
		return bySignal + int(number), nil
	}
	cmd := exec.Command(args[0], args[1:]...) //nolint:gosec,noctx // the user's own command, which only a signal ends
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return notFound, err
	} else if err != nil {
		return cannotRun, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-held:
			if !reachesCommand(s) {
				_ = cmd.Process.Signal(s) // it may just have ended
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return cannotRun, err
			}
			if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
				return bySignal + int(wait.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}
