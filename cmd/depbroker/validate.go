package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/query"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check manifests for errors and warnings",
		Long: `Report every error and warning in the manifests, with its file and line. An
error in a team's Source counts, although a broker would start despite it. Each
Dependency in the files is checked against its namespace's catalog, and so are
the dependencies of each exported app. No peer is asked. A dependency that an
exported app lacks is a warning. That warning doesn't say whether the dependency
is hidden or absent.

An error is exit 1, and so is a warning with --strict. A notice never is.`,
		Example: `  depbroker validate --manifests deploy/ --strict`,
		Args:    noArgs,
	}
	sources, format := addSourceFlags(cmd), outputFlag(cmd, "text", "text", "json")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		loaded, err := sources.read(cmd)
		if _, inManifests := errors.AsType[catalog.Problems](err); err != nil && !inManifests {
			return err
		}
		declared := query.CheckDependencies(query.Offline(loaded.Catalog, loaded.Policies, loaded.Peers, sources.caPath), loaded.Dependencies)
		findings := report.NewFindings(loaded.WithUnmet(), err, declared)
		if err := show(cmd, *format, findings); err != nil {
			return err
		}
		return findings.Err(*strict)
	}
	return cmd
}
