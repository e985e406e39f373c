package node

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inNetwork runs a function on a thread that is in the sandbox's network. A
// socket that it opens stays there.
func (s *sandbox) inNetwork(run func()) error {
	inside, err := os.Open("/proc/" + s.pid + "/ns/net")
	if err != nil {
		return err
	}
	defer inside.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outside, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer outside.Close()
	if err := unix.Setns(int(inside.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	run()
	if err := unix.Setns(int(outside.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(err) // Other tests would go on to use this thread, in the wrong network.
	}
	return nil
}
