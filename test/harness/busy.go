package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// These measures of a process need Linux.

// ProcessorTime is what all of its threads have used.
func (p *Process) ProcessorTime() (used time.Duration) {
	p.tb.Helper()
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid)) // the pattern is sound
	if threads == nil {
		p.tb.Fatal("/proc has no processor times")
	}
	for _, file := range threads {
		used += time.Duration(p.numberAfter("", file))
	}
	return used
}

// PeakMiB is the most memory that it has had resident.
func (p *Process) PeakMiB() float64 {
	p.tb.Helper()
	return p.numberAfter("VmHWM:", fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)) / 1024
}

func (p *Process) numberAfter(mark, file string) (number float64) {
	p.tb.Helper()
	text, err := os.ReadFile(file)
	if _, rest, _ := strings.Cut(string(text), mark); err == nil {
		number, err = strconv.ParseFloat(strings.Fields(rest)[0], 64)
	}
	if err != nil {
		p.tb.Fatal(err)
	}
	return number
}

// BusyUntilIdle waits until the process has next to nothing to do, and returns its ProcessorTime.
func (p *Process) BusyUntilIdle() time.Duration {
	p.tb.Helper()
	for before := -time.Hour; ; time.Sleep(time.Second) {
		used := p.ProcessorTime()
		if used-before <= 10*time.Millisecond {
			return used
		}
		before = used
	}
}
