package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/depbroker/depbroker/test/need"
)

var update = flag.Bool("update", false, "write the generated pages of docs/")

// wantPage compares a page of docs/ with its text, or with -update writes it.
func wantPage(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join(need.Root(), "docs", name)
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(strings.Split(string(old), "\n"), strings.Split(text, "\n")); diff != "" {
		t.Errorf("docs/%s is out of date; run make generate (-is +should be):\n%s", name, diff)
	}
}

func TestCommandsPageIsCurrent(t *testing.T) {
	root, sets := rootCommand(), []flagSet{
		newFlagSet("Source flags", addSourceFlags),
		newFlagSet("Broker flags", addBrokerFlags),
		newFlagSet("Sign-in flags", addLoginFlags),
		newFlagSet("Gateway flags", addParentFlags),
	}
	var index, body strings.Builder
	for _, group := range root.Groups() {
		var links []string
		fmt.Fprintf(&body, "\n## %s\n", group.ID)
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				links = append(links, fmt.Sprintf("[`%s`](#%[1]s)", cmd.Name()))
				writeCommand(&body, cmd, sets)
			}
		}
		fmt.Fprintf(&index, "- %s %s\n", group.Title, strings.Join(links, ", "))
	}
	body.WriteString("\n## Shared flags\n")
	var listed []string
	for _, set := range sets {
		rows := without(flagRows(set.flags), listed)
		fmt.Fprintf(&body, "\n### %s\n\n%s%s", set.title, flagHeader, strings.Join(rows, ""))
		listed = append(listed, rows...)
	}
	wantPage(t, "commands.md", `# Commands

<!-- make generate writes this page from the help texts in cmd/depbroker. -->

This is what `+"`--help`"+` says. [The command line](cli.md) has the exit statuses, the variables and the outputs.

`+index.String()+body.String())
}

// A flagSet is flags that several commands take, and that the page lists once.
type flagSet struct {
	title string
	flags *pflag.FlagSet
}

func newFlagSet[T any](title string, add func(*cobra.Command) T) flagSet {
	cmd := &cobra.Command{}
	add(cmd)
	return flagSet{title, cmd.Flags()}
}

// linkFor returns "" unless cmd has all of s.
func (s flagSet) linkFor(cmd *cobra.Command) string {
	whole, hidden := true, []string{}
	s.flags.VisitAll(func(shared *pflag.Flag) {
		if own := cmd.Flags().Lookup(shared.Name); own == nil {
			whole = false
		} else if own.Hidden {
			hidden = append(hidden, "`--"+own.Name+"`")
		}
	})
	if !whole {
		return ""
	}
	title := strings.ToLower(s.title)
	link := fmt.Sprintf("[%s](#%s)", title, strings.ReplaceAll(title, " ", "-"))
	if len(hidden) > 0 {
		link += " (except " + strings.Join(hidden, " and ") + ")"
	}
	return link
}

func writeCommand(page *strings.Builder, cmd *cobra.Command, sets []flagSet) {
	fmt.Fprintf(page, "\n### %s\n\n`%s`\n\n", strings.TrimPrefix(cmd.CommandPath(), "depbroker "), cmd.Parent().CommandPath()+" "+cmd.Use)
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.HasPrefix(paragraph, " ") {
			fmt.Fprintf(page, "```text\n%s\n```\n\n", paragraph)
		} else {
			fmt.Fprintf(page, "%s\n\n", prose(strings.ReplaceAll(paragraph, "\n", " ")))
		}
	}
	fmt.Fprintf(page, "```sh fragment%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))

	rows, links := flagRows(cmd.Flags()), []string{}
	for _, set := range sets {
		if link := set.linkFor(cmd); link != "" {
			rows, links = without(rows, flagRows(set.flags)), append(links, link)
		}
	}
	if len(rows) > 0 {
		page.WriteString("\n" + flagHeader + strings.Join(rows, ""))
	}
	if len(links) > 0 {
		fmt.Fprintf(page, "\nIt takes these too: %s.\n", strings.Join(links, ", "))
	}
	for _, sub := range cmd.Commands() {
		writeCommand(page, sub, sets)
	}
}

const flagHeader = "| Flag | Meaning |\n| --- | --- |\n"

func flagRows(flags *pflag.FlagSet) (rows []string) {
	flags.SortFlags = false // as declared, flags that belong together stand together
	flags.VisitAll(func(f *pflag.Flag) {
		takes, usage := pflag.UnquoteUsage(f)
		name, meaning := strings.TrimSpace("--"+f.Name+" "+takes), prose(usage)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
			meaning += " (default `" + f.DefValue + "`)"
		}
		if !f.Hidden {
			rows = append(rows, tableRow("`"+name+"`", meaning))
		}
	})
	return rows
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(rows, func(row string) bool { return slices.Contains(others, row) })
}

// codeWord matches flags, variables, and the words that Markdown would take for markup.
var codeWord = regexp.MustCompile(`(^|[ (])(-o [a-z-]+|--?[a-z][a-z-]*|[\w$]*[_<\[*](?:[\w<>\[\]/*=-]|\{[\w:]+\}:?)*)`)

func prose(help string) string { return codeWord.ReplaceAllString(help, "$1`$2`") }

func tableRow(cells ...string) (row string) {
	for _, cell := range cells {
		row += "| " + strings.ReplaceAll(cell, "|", `\|`) + " "
	}
	return row + "|\n"
}
