package humanize_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/internal/humanize"
)

func TestSomeCountsWhatItLeavesOutAndChangesNoList(t *testing.T) {
	for name, c := range map[string]struct{ all, want []string }{
		"none":      {nil, nil},
		"fewer":     {[]string{"a"}, []string{"a"}},
		"as many":   {[]string{"a", "b"}, []string{"a", "b"}},
		"one more":  {[]string{"a", "b", "c"}, []string{"a", "b", "and 1 more"}},
		"many more": {[]string{"a", "b", "c", "d", "e"}, []string{"a", "b", "and 3 more"}},
	} {
		given := slices.Clone(c.all)
		got := humanize.Some(given, 2)
		if diff := cmp.Diff([][]string{c.want, c.all}, [][]string{got, given}); diff != "" {
			t.Errorf("%s: the result, and the list afterwards (-want +got):\n%s", name, diff)
		}
	}
}
