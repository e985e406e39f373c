package console

import (
	"slices"
	"strings"
)

// A subject is what a search looks through.
type subject struct {
	name   string
	text   []string
	labels []string // as key=value
}

// How well a subject matches, from the best down.
const (
	isName = iota
	startsName
	inName
	elsewhere
	noMatch
)

// rank ignores letter case. Every word must match, and one with "=" only a whole label.
func (s subject) rank(search string) int {
	name, text := strings.ToLower(s.name), strings.ToLower(strings.Join(s.text, "\n"))
	isLabel := func(word string) bool {
		return slices.ContainsFunc(s.labels, func(label string) bool { return strings.EqualFold(label, word) })
	}
	if isLabel(search) { // its value may have spaces
		return elsewhere
	}
	best := elsewhere
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		switch {
		case isLabel(word):
		case strings.Contains(word, "="):
			return noMatch
		case word == name:
			best = isName
		case strings.HasPrefix(name, word):
			best = min(best, startsName)
		case strings.Contains(name, word):
			best = min(best, inName)
		case !strings.Contains(text, word):
			return noMatch
		}
	}
	return best
}

// find keeps the items that match, with the best first and else in their order.
func find[T any](search string, all []T, describe func(T) subject) []T {
	if search == "" {
		return all
	}
	var byRank [noMatch + 1][]T
	for _, item := range all {
		rank := describe(item).rank(search)
		byRank[rank] = append(byRank[rank], item)
	}
	return slices.Concat(byRank[:noMatch]...)
}
