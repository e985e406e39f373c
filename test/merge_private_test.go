//go:build unix

package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestMergedFileIsAsPrivateAsItsInput(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Write(appsFile, rbac)
	w.Write("local.json", `{"database": {"password": "hunter2"}}`)
	input, group := filepath.Join(w.Dir, "local.json"), os.Getgid()
	if os.Getuid() == 0 {
		group = 4242 // not the one that a new file would get
	}
	must(t, "chown", os.Chown(input, -1, group))
	bundle := []string{"--url", w.Serve("--manifests", "manifests").URL, "--namespace", "shop", "--consumer", "cart", "--dependencies", "rbac", "--merge", "local.json"}

	// The text stays the same, and the folder is used again.
	for _, c := range []struct{ input, want fs.FileMode }{{0o644, 0o644}, {0o600, 0o600}, {0o440, 0o640}, {0o400, 0o600}, {0o666, 0o644}} {
		must(t, "chmod", os.Chmod(input, c.input))
		w.Run(append([]string{"bind", harness.Bundle, "--to", "config"}, bundle...)...)
		copies, err := filepath.Glob(filepath.Join(w.Dir, "config", "..depbroker-*", "cdappconfig.json"))
		must(t, "glob", err)
		same(t, "the number of copies", 1, len(copies))
		info, err := os.Stat(copies[0])
		must(t, "stat", err)
		same(t, fmt.Sprintf("the mode for an input of %o", c.input), c.want, info.Mode())
		if c.want == 0o640 {
			same(t, "the group", group, int(info.Sys().(*syscall.Stat_t).Gid))
		}
	}
	listed := w.Run(append(append([]string{"run"}, bundle...), "--", "sh", "-c", `ls -l "$ACG_CONFIG"`)...)
	mentions(t, "the file of run", listed.Stdout, "-rw-------")
}
