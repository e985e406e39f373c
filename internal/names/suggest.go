package names

import (
	"fmt"
	"slices"
	"strings"
)

// Hint returns `; did you mean "x"?` for the candidate nearest to word, ready
// to end a message, or "" when none is near enough to be a misspelling.
func Hint(word string, candidates []string) string {
	if best := Nearest(word, candidates); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}

// Nearest returns the candidate that word is, or most likely misspells, in any
// letter case. It returns "" when none is near enough.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, limit := "", len(word)/3+1
	for _, candidate := range candidates {
		if max(len(candidate)-len(word), len(word)-len(candidate)) > limit {
			continue
		}
		if d := distance(word, strings.ToLower(candidate), limit); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// distance is the Levenshtein distance between a and b, in bytes. It stops early, with some
// number above limit, once the distance is sure to be above it.
func distance(a, b string, limit int) int {
	row := make([]int, 0, 64) // a name's row then stays on the stack
	for j := range len(b) + 1 {
		row = append(row, j)
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
		if least := slices.Min(row); least > limit {
			return least
		}
	}
	return row[len(b)]
}
