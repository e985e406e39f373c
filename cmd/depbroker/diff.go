package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/query/diff"
	"github.com/depbroker/depbroker/internal/source"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff --from PATH --to PATH",
		Short: "Show what a change to manifests or policies would do",
		Long: `Show which namespaces would gain or lose which plans, which endpoints and
rendered objects would change, and which declared consumers and Dependencies in
the files would be affected. It marks each change after which a call would no
longer need a token. The other source flags, --manifests too, apply to both
sides.

With --url, also show the live consumers that the change would hit, peers' too, and
give both sides the apps that the broker's peers offer. A broker is asked
only if the command line has a flag for it: DEPBROKER_URL alone is not enough.`,
		Example: `  depbroker diff --from main/deploy --to deploy
  depbroker diff --from main/deploy --to deploy --url https://depbroker.platform.svc -o markdown`,
		Args: noArgs,
	}
	flags := cmd.Flags()
	before := flags.StringArray("from", nil, "file or folder at `path` before the change, or - for standard input (repeatable)")
	after := flags.StringArray("to", nil, "file or folder at `path` after the change, or - for standard input (repeatable)")
	exitCode := flags.Bool("exit-code", false, "exit with 1 if anything changes; an error also exits with 1, but prints no report")
	sources, login, format := addSourceFlags(cmd), addViewerFlags(cmd), outputFlag(cmd, "text", "text", "markdown", "json")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(*before) == 0 || len(*after) == 0 {
			return usagef("pass both --from PATH and --to PATH")
		}
		if err := sources.readPipes(cmd, slices.Concat(*before, *after)...); err != nil {
			return err
		}
		var admin *client.Admin
		var err error
		if slices.ContainsFunc([]string{"url", "service", "viewer", "password", "data-dir", "key-file", "ca-bundle-file"}, flags.Changed) {
			if admin, err = login.admin(); err != nil {
				return err
			}
		}
		report, err := compare(cmd, sources.with(*before), sources.with(*after), admin)
		if err != nil {
			return err
		}
		if *format == "markdown" {
			_, err = fmt.Fprint(cmd.OutOrStdout(), report.Markdown())
		} else {
			err = show(cmd, *format, report)
		}
		if err == nil && *exitCode && !report.Empty() {
			return errors.New("there are changes")
		}
		return err
	}
	return cmd
}

// compare asks no broker if admin is nil.
func compare(cmd *cobra.Command, before, after *sourceFlags, admin *client.Admin) (report diff.Report, err error) {
	var errAsking error // mistakes in the files come first
	if admin != nil {
		before.offers, errAsking = admin.Offers(cmd.Context())
		after.offers = before.offers
	}
	from, errFrom := readSide(cmd, "--from", before)
	if errors.As(errFrom, new(usageError)) {
		return report, errFrom
	}
	to, errTo := readSide(cmd, "--to", after)
	if err := cmp.Or(errors.Join(errFrom, errTo), errAsking); err != nil {
		return report, err
	}
	if report, err = diff.Compare(from, to); err != nil || admin == nil {
		return report, err
	}
	hits, err := diff.Hits(from, to, admin.Instances(cmd.Context()))
	if err == nil && before.offers != nil { // the broker knows of peers
		hits, err = diff.PeerHits(from, to, hits, admin.PeerDependents(cmd.Context()))
	}
	report.AddLive(hits)
	return report, err
}

// readSide also fails on an error in a team's Source. A broker would keep that
// Source's last good version, which diff cannot know.
func readSide(cmd *cobra.Command, flag string, sources *sourceFlags) (diff.Side, error) {
	loaded, err := sources.read(cmd)
	if errors.As(err, new(usageError)) {
		return diff.Side{}, err
	}
	refused := map[catalog.Problem]bool{} // errors in a peer's offer don't come from the change
	for _, peer := range loaded.Peers {
		for _, p := range peer.Refused {
			refused[p] = true
		}
	}
	problems := slices.DeleteFunc(loaded.HeldBack, func(p catalog.Problem) bool { return refused[p] })
	if err != nil {
		problems = slices.Concat(source.Problems(err), problems)
	}
	for _, d := range loaded.Dependencies { // skipping a broken one would hide a consumer from the report
		problems = append(problems, d.Errors...)
	}
	if len(problems) > 0 {
		return diff.Side{}, fmt.Errorf("%s has errors:\n%w", flag, problems)
	}
	return diff.NewSide(query.Offline(loaded.Catalog, loaded.Policies, loaded.Peers, sources.caPath), loaded.Dependencies, sources.offers), nil
}
