// Package humanize writes counts and untrusted names for people to read.
package humanize

import (
	"strconv"
	"strings"
	"unicode"
)

// Count gives "1 app" or "2 apps".
func Count(n int, noun string) string { return strconv.Itoa(n) + " " + Plural(n, noun) }

// Plural gives the form of noun that follows n.
func Plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	if stem, found := strings.CutSuffix(noun, "y"); found {
		return stem + "ies"
	}
	return noun + "s"
}

// Printable quotes text that has line breaks, terminal escapes or invisible
// characters, and text that already looks quoted.
func Printable(text string) string {
	if strings.HasPrefix(text, `"`) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Some keeps the first items of a list, and adds one that says how many more there are.
func Some(all []string, most int) []string {
	if len(all) <= most {
		return all
	}
	return append(all[:most:most], "and "+strconv.Itoa(len(all)-most)+" more")
}

// List is Some, joined by commas.
func List(all []string, most int) string { return strings.Join(Some(all, most), ", ") }
