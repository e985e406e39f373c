package harness

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/depbroker/depbroker/test/need"
)

// A Release is a commit in the repository's history.
type Release string

// The releases.
const (
	FirstRelease  Release = "dee1b0b" // 0.1.0
	LatestRelease Release = "3dc4c34" // 0.2.0
)

// ReleasedSource returns a folder with a release's files, from the
// repository's history.
func ReleasedSource(tb testing.TB, release Release) string {
	tb.Helper()
	w := Unbuilt(tb)
	archive := exec.CommandContext(tb.Context(), need.Program(tb, "git"), "-C", need.Root(), "archive", "-o", filepath.Join(w.Dir, "release.tar"), string(release))
	if out, err := archive.CombinedOutput(); err != nil {
		need.Absent(tb, "needs the commit %s in the repository's history: %s", release, out)
	}
	w.Must(need.Program(tb, "tar"), "-xf", "release.tar")
	return w.Dir
}

// ReleasedBinary builds a release, and returns its path.
func ReleasedBinary(tb testing.TB, release Release) string {
	tb.Helper()
	source := ReleasedSource(tb, release)
	if err := Install(source, source); err != nil {
		tb.Fatal(err)
	}
	return filepath.Join(source, "depbroker")
}
