package diff

import "github.com/depbroker/depbroker/internal/names"

// A class is a names.Class in a comparison.
type class struct {
	example  string
	patterns []string // sorted
	known    bool     // it is one namespace, whose labels are known
	// lists says which of the namespaceLists it matches. Two classes that match the same ones get the same answers.
	lists string
}

// A partition has a class for every DNS label. The first is for no name at all.
type partition []class

func newPartition(patterns []string) (p partition, _ error) {
	classes, err := names.Classes(patterns)
	for _, c := range classes {
		p = append(p, class{example: c.Example, patterns: c.Patterns})
	}
	return p, err
}
