package names

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// A Class is all the names that match exactly the same patterns, so that what
// holds for one of them holds for all.
type Class struct {
	Example  string
	Patterns []string // sorted
}

// A cursor is a position in a pattern, reached by matching the start of a name.
type cursor struct{ pattern, at int }

// maxMoves bounds the search's cursor steps: n patterns such as *a* overlap in 2ⁿ
// ways.
const maxMoves = 30_000_000

// ErrTooManyOverlaps ends a search that would take too long.
var ErrTooManyOverlaps = errors.New("the patterns overlap in too many ways to compare them all; use fewer that both start and end with *")

// Classes has a class for every DNS label, after a first one for no name at all.
// It tries names from the shortest up, and extends only those that leave the
// patterns' cursors where no name before them did.
func Classes(patterns []string) ([]Class, error) {
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	type step struct {
		name    string
		cursors []cursor
	}
	var start step
	moves := 0
	for i := range patterns {
		start.cursors = enter(start.cursors, patterns, cursor{i, 0})
	}
	classes, seenClass, seenStep := []Class{{}}, map[string]bool{}, map[string]bool{}
	for queue := []step{start}; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if IsLabel(s.name) {
			matched := finished(patterns, s.cursors)
			if key := strings.Join(matched, " "); !seenClass[key] {
				classes, seenClass[key] = append(classes, Class{s.name, matched}), true
			}
		}
		for _, b := range distinctBytes(patterns, s.cursors) {
			moves += len(s.cursors)
			next := step{s.name + string(b), advance(patterns, s.cursors, b)}
			if key := stepKey(next.cursors, b); next.name != "-" && len(next.name) <= MaxLabel && !seenStep[key] {
				queue, seenStep[key] = append(queue, next), true
			}
		}
		if moves > maxMoves {
			return nil, ErrTooManyOverlaps
		}
	}
	slices.SortFunc(classes[1:], func(a, b Class) int {
		return cmp.Or(cmp.Compare(len(a.Patterns), len(b.Patterns)), slices.Compare(a.Patterns, b.Patterns))
	})
	return classes, nil
}

// Overlap reports whether some DNS label matches both of two patterns.
func Overlap(a, b string) bool {
	if IsLabel(a) || IsLabel(b) { // a plain name needs no search
		return IsLabel(a) && Match(b, a) || IsLabel(b) && Match(a, b)
	}
	classes, err := Classes([]string{a, b})
	return err != nil || slices.ContainsFunc(classes, func(c Class) bool {
		return slices.Contains(c.Patterns, a) && slices.Contains(c.Patterns, b)
	})
}

// enter adds a cursor in order, and those past any stars at it. On a star, it
// drops the pattern's earlier cursors, which can match nothing that it cannot.
func enter(cursors []cursor, patterns []string, c cursor) []cursor {
	if n := len(cursors); n > 0 && cursors[n-1].pattern == c.pattern && cursors[n-1].at >= c.at {
		return cursors
	}
	for ; strings.HasPrefix(patterns[c.pattern][c.at:], "*"); c.at++ {
		for len(cursors) > 0 && cursors[len(cursors)-1].pattern == c.pattern {
			cursors = cursors[:len(cursors)-1]
		}
		cursors = append(cursors, c)
	}
	return append(cursors, c)
}

func advance(patterns []string, cursors []cursor, b byte) (next []cursor) {
	for _, c := range cursors {
		switch rest := patterns[c.pattern][c.at:]; {
		case rest == "":
		case rest[0] == '*':
			next = enter(next, patterns, c)
		case rest[0] == '?' || rest[0] == b:
			next = enter(next, patterns, cursor{c.pattern, c.at + 1})
		}
	}
	return next
}

func finished(patterns []string, cursors []cursor) (matched []string) {
	for _, c := range cursors {
		if c.at == len(patterns[c.pattern]) {
			matched = append(matched, patterns[c.pattern])
		}
	}
	return matched
}

// distinctBytes lists the bytes that some cursor waits for, and one for the rest.
func distinctBytes(patterns []string, cursors []cursor) []byte {
	var awaited [256]bool
	for _, c := range cursors {
		if rest := patterns[c.pattern][c.at:]; rest != "" {
			awaited[rest[0]] = true
		}
	}
	distinct, hasOther := []byte{'-'}, false
	for _, b := range []byte("abcdefghijklmnopqrstuvwxyz0123456789") {
		if awaited[b] || !hasOther {
			distinct, hasOther = append(distinct, b), hasOther || !awaited[b]
		}
	}
	return distinct
}

func stepKey(cursors []cursor, last byte) string {
	key := []byte{0}
	if last == '-' { // a label cannot end here
		key[0] = 1
	}
	for _, c := range cursors {
		key = binary.AppendVarint(binary.AppendVarint(key, int64(c.pattern)), int64(c.at))
	}
	return string(key)
}
