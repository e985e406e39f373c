package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/internal/adopt"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/query"
)

// Adoption lists the calls, then those that are left with each reason, and then what to do next.
func Adoption(w io.Writer, r *adopt.Result) error {
	all := slices.Concat(r.Calls, r.Unknown)
	several := slices.ContainsFunc(all, func(c adopt.Call) bool { return c.Namespace != all[0].Namespace })
	row := func(c adopt.Call) []string {
		caller, service, where, port := c.Workload, c.Service, c.Setting, ""
		if several {
			caller = c.Namespace + "/" + caller
		}
		if c.ServiceNamespace != c.Namespace {
			service = c.ServiceNamespace + "/" + service
		}
		if c.Container != "" && c.Container != c.Workload {
			where += " of " + c.Container
		}
		if c.ConfigMap != "" {
			where += ", in the ConfigMap " + c.ConfigMap
		}
		if c.Port != 0 {
			port = strconv.Itoa(c.Port)
		}
		return []string{caller, service, port, where}
	}
	var converted, left, unknown [][]string
	var notes []string
	for _, c := range r.Calls {
		cells, note := row(c), cmp.Or(c.Left, c.Note)
		if note != "" {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
			cells[3] += fmt.Sprintf(" [%d]", slices.Index(notes, note)+1)
		}
		if c.Left == "" {
			converted = append(converted, cells)
		} else {
			left = append(left, cells)
		}
	}
	for _, c := range r.Unknown {
		unknown = append(unknown, row(c))
	}
	out := bufio.NewWriter(w) // which keeps the first error
	for _, part := range []struct {
		title string
		rows  [][]string
	}{{"", converted}, {"These are left as they are:\n", left}, {"These name a Service that is not among the manifests:\n", unknown}} {
		if part.rows != nil {
			fmt.Fprint(out, part.title)
			_ = table(out, slices.Insert(part.rows, 0, []string{"CALLER", "SERVICE", "PORT", "WRITTEN IN"}))
			fmt.Fprintln(out)
		}
	}
	for i, note := range notes {
		fmt.Fprintf(out, "[%d] %s\n", i+1, humanize.Printable(note))
	}
	fmt.Fprintf(out, "Found %s in %s. The broker can supply %d.%s\n", humanize.Count(len(r.Calls), "call"), humanize.Count(r.Workloads, "workload"), len(converted), mostCalled(AdoptionGraph(r)))
	if len(r.Unnamed) > 0 {
		fmt.Fprintf(out, "No workload names %s. An address in an app's code or in a Secret is not seen.\n", humanize.Printable(humanize.List(r.Unnamed, 10)))
	}
	if len(r.Publishers) > 0 {
		fmt.Fprintf(out, "These namespaces are called from others, so the chart's value publishers must have them: %s.\n", humanize.Printable(strings.Join(r.Publishers, ", ")))
	}
	return out.Flush()
}

func mostCalled(g query.Graph) string {
	callers, most := map[string]int{}, ""
	for _, e := range g.Edges {
		if callers[e.To]++; e.Side == query.Local && callers[e.To] > callers[most] {
			most = e.To
		}
	}
	if callers[most] < 2 {
		return ""
	}
	return fmt.Sprintf(" %s has the most callers, %d.", humanize.Printable(most), callers[most])
}

// AdoptionGraph has an edge for each workload and each Service that it names. A workload and a
// Service of one name are one node.
func AdoptionGraph(r *adopt.Result) (g query.Graph) {
	nodes, edges := map[string]query.Node{}, map[query.Edge]bool{}
	for i, c := range slices.Concat(r.Calls, r.Unknown) {
		from := query.Node{ID: c.Namespace + "/" + c.Workload, Name: c.Workload, Namespace: c.Namespace, Kind: query.Consumer}
		to, side := query.Node{ID: c.ServiceNamespace + "/" + c.Service, Name: c.Service, Namespace: c.ServiceNamespace, Kind: query.LocalApp}, query.Local
		if i >= len(r.Calls) {
			to.Kind, side = query.MissingApp, query.Missing
		}
		nodes[from.ID] = cmp.Or(nodes[from.ID], from)
		nodes[to.ID] = to
		if edge := (query.Edge{From: from.ID, To: to.ID, Side: side}); !edges[edge] {
			g.Edges, edges[edge] = append(g.Edges, edge), true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		g.Nodes = append(g.Nodes, nodes[id])
	}
	return g
}
