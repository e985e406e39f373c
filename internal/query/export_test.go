package query

import (
	"fmt"
	"slices"
	"testing"
)

// IndexContents brings p's Index up to date, and lists all that it holds.
func IndexContents(t *testing.T, p Platform) (lines []string) {
	t.Helper()
	if _, _, err := p.about(t.Context(), false); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Health(t.Context()); err != nil {
		t.Fatal(err)
	}
	for topic := range p.Index.mentions.byTopic {
		for key, owner := range p.Index.mentions.under(topic) {
			lines = append(lines, fmt.Sprintf("%s: %q %+v", topic, key, owner))
		}
	}
	for base, part := range p.Index.mentions.byBase {
		lines = append(lines, fmt.Sprintf("%q: %+v", base, *part))
	}
	for base, health := range p.Index.health.Values {
		lines = append(lines, fmt.Sprintf("%q: %+v", base, *health))
	}
	slices.Sort(lines)
	return lines
}
