package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/humanize"
)

func staleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stale",
		Short: "List the bindings whose credentials are out of date",
		Long: `Ask a running broker for the bindings that are stale (today's credentials differ
from those last delivered) or gone (there are none today), with what changed and
the remedy. It also counts those that give a CA's path but don't include the CA,
since it can't tell whether that file is up to date.`,
		Example: `  depbroker stale
  depbroker stale -o json | jq -r '.[].namespace' | sort -u`,
		Args: noArgs,
	}
	login, format := addViewerFlags(cmd), outputFlag(cmd, "table", "table", "json")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 1 while any binding is stale or gone")
	cmd.RunE = login.withAdmin(func(broker *client.Admin, _ []string) error {
		status, err := broker.Status(cmd.Context())
		if err != nil {
			return err
		}
		found, err := showList(cmd, *format, broker.Outdated(cmd.Context()), report.Outdated, "no binding is stale or gone")
		if err == nil && status.CAByPath > 0 {
			_, err = fmt.Fprintf(aside(cmd, *format), "The broker can't judge the CA of %s, where the credentials have only its path.\n", humanize.Count(status.CAByPath, "binding"))
		}
		if err == nil && status.Incomplete != "" {
			return errors.New("this list may be incomplete: " + status.Incomplete)
		}
		if err == nil && *exitCode && len(found) > 0 {
			return errors.New("there are stale or gone bindings")
		}
		return err
	})
	return cmd
}
