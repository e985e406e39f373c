//go:build unix

package harness

import "syscall"

// Freeze stops the process, as a paused machine would, until wake is called or the test ends.
func (p *Process) Freeze() (wake func()) {
	p.tb.Helper()
	if err := p.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		p.tb.Fatal(err)
	}
	wake = func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) } // it may have ended since
	p.tb.Cleanup(wake)
	return wake
}
