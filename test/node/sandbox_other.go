//go:build !linux

package node

import (
	"fmt"
	"os/exec"
)

func detach(*exec.Cmd) {}

func runKeeper() error { return fmt.Errorf("%w: it needs Linux", errRuledOut) }

func runInit() error { return runKeeper() }

func (*sandbox) inNetwork(func()) error { return runKeeper() }
