// Bench measures the built depbroker beside other OSB brokers and beside the
// least that any broker could do, on loopback. It prints Markdown, and asserts no
// time: it fails only if a request does. The stores go in $TMPDIR, which must be
// on a real disk.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A bench is one run.
type bench struct {
	binary, dir string
	rounds      int
	span        time.Duration // of one measurement
	shrink      int           // divides the sizes of the large cases

	report report
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 4 && os.Args[1] == "serve" {
		log.Fatal(servePeer(os.Args[2], os.Args[3]))
	}
	var b bench
	flags := flag.NewFlagSet("bench", flag.ExitOnError) // the old OSB libraries fill the global one
	flags.StringVar(&b.binary, "binary", "../../bin/depbroker", "the depbroker to measure")
	flags.IntVar(&b.rounds, "rounds", 5, "rounds of each measurement, of which the median counts")
	flags.DurationVar(&b.span, "span", time.Second, "length of one round")
	flags.IntVar(&b.shrink, "shrink", 1, "divide the large sizes by this, for a quick run")
	only := flags.String("run", "", "run only the parts whose names match this `regexp`")
	plot := flags.String("plot", "", "write an SVG of the side-by-side figures to this `file`")
	_ = flags.Parse(os.Args[1:]) // exits on error
	if err := b.run(regexp.MustCompile(*only), *plot); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run(only *regexp.Regexp, plot string) (err error) {
	if b.binary, err = filepath.Abs(b.binary); err != nil {
		return err
	}
	// These would change the broker's settings, or send its writes to a real store.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "DEPBROKER_") {
			_ = os.Unsetenv(name)
		}
	}
	if b.dir, err = os.MkdirTemp("", "depbroker-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	for _, part := range []struct {
		name string
		run  func() error
	}{
		{"catalog", b.catalogs}, {"provision", func() error { return b.writes(provision) }}, {"bind", func() error { return b.writes(bind) }},
		{"million", b.fullStore}, {"memory", func() error { return b.memory(false) }}, {"selectors", func() error { return b.memory(true) }},
		{"reload", b.reloads}, {"edit", b.edits}, {"import", b.peerEdits}, {"postgres", b.postgres},
		{"questions", b.questions}, {"targets", b.targets}, {"gate", b.gate}, {"adopt", b.adoption},
	} {
		if only.MatchString(part.name) {
			log.Print("measuring: ", part.name)
			if err := part.run(); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	b.report.print(os.Stdout)
	if plot == "" {
		return nil
	}
	return os.WriteFile(plot, b.report.plot(), 0o600)
}

// scratch makes a new folder that lasts until the run ends.
func (b *bench) scratch() (string, error) { return os.MkdirTemp(b.dir, "") }
