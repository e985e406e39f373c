package test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/need"
)

// A page is a Markdown file, split into its fenced blocks and the rest.
type page struct {
	name   string // from the top of the repository
	prose  string
	blocks []block
}

type block struct {
	line int    // of the opening fence
	info string // what follows that fence, such as "yaml fragment"
	text string
}

var repository = os.DirFS(need.Root())

var fence = regexp.MustCompile("^( *)(```+)([^`]*)$")

func readPage(t *testing.T, name string) page {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	must(t, "read a page", err)
	p := page{name: name}
	var open []string // the fence of the block that we are in
	for i, line := range strings.Split(string(text), "\n") {
		switch found := fence.FindStringSubmatch(line); {
		case open == nil && found == nil:
			p.prose += line + "\n"
		case open == nil:
			open = found
			p.blocks = append(p.blocks, block{line: i + 1, info: strings.TrimSpace(found[3])})
		case strings.TrimSpace(line) == open[2]:
			open = nil
		default:
			p.blocks[len(p.blocks)-1].text += strings.TrimPrefix(line, open[1]) + "\n"
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the block is never closed", name, p.blocks[len(p.blocks)-1].line)
	}
	return p
}

// onEveryPage runs a test on the README and on each page of docs/.
func onEveryPage(t *testing.T, test func(*testing.T, page)) {
	t.Helper()
	docs, err := fs.Glob(repository, "docs/*.md")
	must(t, "list the pages", err)
	for _, name := range append(docs, "README.md") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, readPage(t, name))
		})
	}
}

var (
	heading    = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	inlineCode = regexp.MustCompile("`[^`]*`")
	link       = regexp.MustCompile(`(?m)\]\(([^) ]+)|^\[[^\]]+\]: +(\S+)`)
)

// anchors lists the names by which GitHub links to p's headings.
func (p page) anchors() (all []string) {
	for _, found := range heading.FindAllStringSubmatch(p.prose, -1) {
		all = append(all, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

func (p page) relativeLinks() (all []string) {
	for _, found := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(p.prose, ""), -1) {
		if target := found[1] + found[2]; !strings.Contains(target, ":") {
			all = append(all, target)
		}
	}
	return all
}
