package manifest

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on one file.
const (
	MaxFileSize  = 64 << 20 // bytes
	MaxExpansion = 16 << 20 // bytes that aliases and Template parameters may add
	MaxValues    = 500_000  // in one object, counted by the punctuation between them
	MaxFields    = 500_000  // values that are read and kept, in all its objects
	MaxDepth     = 200      // mappings and lists inside each other
	MaxProblems  = 1000     // errors reported, after which the rest is not read
)

// nodeSize is what a value counts for on top of its text, so that a great many
// empty values also reach MaxExpansion.
const nodeSize = 16

// valueSize is the memory of a parsed value. That many bytes of text count as a
// value too, so that many values and a long text together still fit in memory.
const valueSize = 160

// ErrTooLarge refuses a file over MaxFileSize.
var ErrTooLarge = fmt.Errorf("the file is over the size limit of %d MiB; split it, or skip it with --exclude", MaxFileSize>>20)

var (
	errTooMany       = fmt.Errorf("the document is over the limit of %d values in one object; split it, or skip the file with --exclude", MaxValues)
	errFarAlias      = fmt.Errorf("the alias has no anchor in its own item, as it must in a list over the limit of %d values; split the list", MaxValues)
	errTooManyFields = fmt.Errorf("the file's objects are over the limit of %d fields that depbroker reads; split the file", MaxFields)
	errTooDeep       = fmt.Errorf("values are nested beyond the depth limit of %d", MaxDepth)
	errAliases       = fmt.Errorf("YAML aliases grow the file beyond the expansion limit of %d MiB", MaxExpansion>>20)
	errTemplate      = fmt.Errorf("a Template's parameters and labels grow the file beyond the expansion limit of %d MiB", MaxExpansion>>20)
)

// countValues estimates from above, and without parsing: a parsed value takes a
// hundred times the two bytes in which it can be written. YAML's rare line
// ends count too, since they can hide a dash or a comment.
func countValues(text string) (count int) {
	for _, mark := range [...]string{",", ":", "[", "?", "- ", "-\t", "-\n", "{", "\u0085", "\u2028", "\u2029"} {
		count += strings.Count(text, mark)
	}
	return count + countComments(text) + len(text)/valueSize
}

// countComments is needed because a comment costs the parser as much as a value.
// Lines of comment at one indentation are a single one.
func countComments(text string) (count int) {
	last := -1
	for {
		before, after, found := strings.Cut(text, "#")
		if !found {
			return count
		}
		lead := before[strings.LastIndexByte(before, '\n')+1:]
		if len(lead) != last || indentOf(lead) < len(lead) {
			count++
		}
		last = len(lead)
		_, text, _ = strings.Cut(after, "\n")
	}
}

// A Size is what some manifests cost. Bytes include what aliases and parameters
// add. Fields are those that were read, and one for each error or warning.
type Size struct{ Bytes, Fields int }

func (s Size) String() string {
	return fmt.Sprintf("%d MiB of manifests, or %d fields that depbroker reads", s.Bytes>>20, s.Fields)
}

func (r *reader) addSize(bytes int) {
	r.set.Size.Bytes += bytes + r.budget.spent
	r.set.Size.Fields += r.fields + r.problems + min(r.warnings, MaxProblems)
}

// A budget counts the bytes that expansion has added to one file.
type budget struct{ spent int }

func (b *budget) spend(bytes int) bool {
	b.spent += bytes
	return !b.exhausted()
}

func (b *budget) exhausted() bool { return b.spent > MaxExpansion }

// An extent is how large a node is once its aliases are expanded.
type extent struct{ size, depth int }

// measure checks a document's depth and size without expanding its aliases.
// A document that passes can be walked with no further checks.
func (b *budget) measure(n *yaml.Node, level int, anchors map[*yaml.Node]extent) (extent, *lineError) {
	e := extent{size: nodeSize + len(n.Value)}
	if n.Kind == yaml.AliasNode {
		var complete bool
		if e, complete = anchors[n.Alias]; !complete {
			return e, &lineError{n.Line, fmt.Errorf("the alias *%s is inside its own anchor, so it never ends", n.Value)}
		}
		if !b.spend(e.size) {
			return e, &lineError{n.Line, errAliases}
		}
	}
	if level+e.depth > MaxDepth {
		return e, &lineError{n.Line, errTooDeep}
	}
	for _, child := range n.Content {
		inner, err := b.measure(child, level+1, anchors)
		if err != nil {
			return e, err
		}
		e = extent{e.size + inner.size, max(e.depth, inner.depth+1)}
	}
	if n.Anchor != "" {
		anchors[n] = e
	}
	return e, nil
}
