package manifest

import (
	"regexp"
	"slices"
	"strings"
)

// ReadOrSkip is Read for a file that was found in a folder. A checkout also holds
// Helm templates, JSON with comments and huge lock files, so a file that can't be
// parsed, and shows no sign of being meant for us, is only added to Skipped.
func (s *Set) ReadOrSkip(file string, data []byte, params map[string]string) (hasContent bool) {
	before := *s
	hasContent = s.Read(file, data, params)
	if len(s.Errors) == len(before.Errors) {
		return hasContent
	}
	// Text that can't be decoded may say anything.
	if text, err := toText(data); err != nil || namesOurs(text) || mayBeCutShort(text) {
		return hasContent
	}
	before.Size = s.Size
	*s = before
	s.Skipped = append(s.Skipped, file)
	return false
}

// namesOurs reports whether text has a group or a kind that we read. A Service
// counts only with our label, since nearly every chart has one.
func namesOurs(text string) bool {
	text = strings.ToLower(text)
	if strings.Contains(text, "depbroker/v") || strings.Contains(text, strings.ToLower(PolicyKind)) {
		return true
	}
	for name, k := range kinds {
		if k.apiVersion == coreAPIVersion {
			continue
		}
		// In a URL, a group is only a hostname. "App" and "Source" are everyday words.
		inURL := func(before string) bool { return strings.HasSuffix(before, "/") || strings.HasSuffix(before, ".") }
		afterKind := func(before string) bool { return strings.HasSuffix(strings.TrimRight(before, `"':=[ `+"\t\n"), "kind") }
		if hasWord(text, groupOf(k.apiVersion), func(before string) bool { return !inURL(before) }) ||
			hasWord(text, strings.ToLower(name), afterKind) {
			return true
		}
	}
	return false
}

// hasWord reports whether word is in text with no letter after it, in a place that counts.
func hasWord(text, word string, counts func(before string) bool) bool {
	for {
		before, after, found := strings.Cut(text, word)
		if !found {
			return false
		}
		if (after == "" || after[0] < 'a' || after[0] > 'z') && counts(before) {
			return true
		}
		text = after
	}
}

var (
	objectKeys = []string{"apiVersion", "kind", "metadata", "spec", "items"}
	listStart  = regexp.MustCompile(`^(?:apiVersion\W+v1\W+)?(?:kind\W+List|items)\b`)
	wholeKind  = regexp.MustCompile(`kind["']?: *["']?\w+["'\s,}]`)
)

// mayBeCutShort reports whether text ends in a Kubernetes object that has not yet
// said its kind, or in a List. What is missing could be a policy.
func mayBeCutShort(text string) bool {
	last := ""
	for _, document := range documents(text) {
		last = document
	}
	if strings.Contains(last, "{{") { // a template, which would not parse whole either
		return false
	}
	last = strings.TrimLeft(last, "{[-\"' \t\n")
	isObject := slices.ContainsFunc(objectKeys, func(key string) bool {
		return strings.HasPrefix(key, last) || strings.HasPrefix(last, key) && strings.IndexByte(`"': `, last[len(key)]) >= 0
	})
	return isObject && (listStart.MatchString(last) || !wholeKind.MatchString(last))
}
