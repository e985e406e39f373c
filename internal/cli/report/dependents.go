package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/query"
)

// Dependents lists dependencies on one app.
func Dependents(w io.Writer, all []query.Dependency) error {
	rows := [][]string{{"NAMESPACE", "CONSUMER", "PLAN", "BINDINGS", "HOLDS", "SERVED BY"}}
	for _, d := range all {
		rows = append(rows, []string{d.Place(), consumer(d.Who), plan(d), strconv.Itoa(d.Bindings), string(d.Holds), servedBy(d.Side, cmp.Or(d.Reason, d.WaitNote()))})
	}
	return table(w, rows)
}

func plan(d query.Dependency) string {
	switch {
	case d.Plans != nil:
		return strings.Join(d.Plans, ",")
	case d.Bundle && d.Optional:
		return "(bundle, optional)"
	case d.Bundle:
		return "(bundle)"
	}
	return d.Plan
}

func servedBy(side query.Side, reason string) string {
	switch {
	case side == query.Private:
		return "private copy"
	case reason != "":
		return string(side) + ": " + reason
	}
	return string(side)
}

const declaredHeading = "\nDeclared in a manifest, and not bound:\n"

// Unbound lists the consumers that declare an app and have not bound it, or prints nothing.
func Unbound(w io.Writer, all []query.Unbound) error {
	if len(all) == 0 {
		return nil
	}
	rows := [][]string{{"NAMESPACE", "CONSUMER", "NEED", "WOULD GET"}}
	for _, u := range all {
		rows = append(rows, []string{u.Namespace, u.Consumer, need(u.Optional), servedBy(u.Side, u.Reason)})
	}
	fmt.Fprint(w, declaredHeading)
	return table(w, rows)
}

// Refusals lists the Dependencies that are refused an app, or prints nothing.
func Refusals(w io.Writer, all []query.Refusal) error {
	if len(all) == 0 {
		return nil
	}
	rows, grants := [][]string{{"NAMESPACE", "DEPENDENCY", "REASON"}}, []string{}
	for _, r := range all {
		if rows = append(rows, []string{r.Namespace, r.Dependency, r.Reason}); r.Grant != "" && !slices.Contains(grants, r.Grant) {
			grants = append(grants, r.Grant)
		}
	}
	fmt.Fprint(w, "\nAsked for by a Dependency, and refused:\n")
	err := table(w, rows)
	if len(grants) > 0 {
		fmt.Fprint(w, "\nTo grant it, apply:\n")
	}
	for _, grant := range grants {
		fmt.Fprintf(w, "---\n%s\n", humanize.Printable(grant))
	}
	return err
}

func need(optional bool) string {
	if optional {
		return "optional"
	}
	return "required"
}

// Impact lists all that is hit if an app goes, with those that are only declared apart.
func Impact(w io.Writer, all []query.Hit) error {
	list := func(hits []query.Hit) error {
		rows := [][]string{{"DISTANCE", "NAMESPACE", "CONSUMER", "NEED", "PATH"}}
		for _, h := range hits {
			name := cmp.Or(h.Name, "(unnamed)")
			rows = append(rows, []string{strconv.Itoa(h.Distance), h.Place(), name, need(h.Optional), strings.Join(append([]string{name}, h.Path[1:]...), " → ")})
		}
		return table(w, rows)
	}
	live := slices.IndexFunc(all, func(h query.Hit) bool { return h.Declared })
	switch live {
	case -1:
		return list(all)
	case 0:
		fmt.Fprintln(w, "nothing is bound to it")
	default:
		if err := list(all[:live]); err != nil {
			return err
		}
	}
	fmt.Fprint(w, declaredHeading)
	return list(all[live:])
}

// Moves lists each move's consumers, then what to do, and last the verdict.
func Moves(w io.Writer, all []query.MoveDetail) error {
	for i, m := range all {
		if i > 0 {
			fmt.Fprintln(w)
		}
		headline := m.Headline()
		if !m.NotStarted {
			headline += fmt.Sprintf(": %d%% followed", m.Percent())
		}
		fmt.Fprintln(w, humanize.Printable(headline))
		if note := m.Target.Note(); note != "" {
			fmt.Fprintln(w, humanize.Printable(note))
		}
		fmt.Fprintln(w)
		rows := [][]string{{"STEP", "NAMESPACE", "CONSUMER", "PLAN", "HOLDS", "NOTE"}}
		for _, c := range m.Items {
			rows = append(rows, []string{c.Step.Words(), c.Namespace, consumer(c.Who), plan(c.Dependency), string(c.Holds), strings.Join(c.Notes(), "; ")})
		}
		if len(m.Items) > 0 {
			if err := table(w, rows); err != nil {
				return err
			}
			fmt.Fprintln(w)
		}
		for _, step := range query.Steps {
			if step != query.Followed && m.Consumers[step] > 0 {
				fmt.Fprintf(w, "For %q: %s.\n", step.Words(), humanize.Printable(m.Remedy(step)))
			}
		}
		for _, warning := range m.Warnings {
			fmt.Fprintln(w, "Warning:", humanize.Printable(warning))
		}
		if _, err := fmt.Fprintln(w, humanize.Printable(m.Verdict)); err != nil {
			return err
		}
	}
	return nil
}
