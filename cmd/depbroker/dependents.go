package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/names"
)

func dependentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dependents APP",
		Short: "List who depends on an app",
		Long: `Ask a running broker who depends on an app, what each of them was last given, and
what would serve it today: the local app, the remote one, a private copy, or
nothing. Consumers that a manifest declares and that have not bound are listed apart,
as are Dependencies that are refused, with the true reason.
Those that a peer has reported have its name after their namespace, as shop@us-east.

An app that has left the manifests still lists its dependents. A name that no
manifest mentions and nothing depends on is exit 1.`,
		Example: `  depbroker dependents rbac
  depbroker dependents rbac --transitive --url https://depbroker.platform.svc -o json`,
		Args: oneArg("the name of an app with no plan", names.IsLabel),
	}
	login, format := addViewerFlags(cmd), outputFlag(cmd, "table", "table", "json")
	transitive := cmd.Flags().Bool("transitive", false, "also list indirect dependents, with the number of hops and the chain of apps")
	cmd.RunE = login.withAdmin(func(broker *client.Admin, args []string) error {
		ctx, app, none := cmd.Context(), args[0], "nothing depends on "+args[0]
		if *transitive {
			_, err := showList(cmd, *format, broker.Impact(ctx, app), report.Impact, none)
			return err
		}
		unbound, err := client.Collect(broker.Unbound(ctx, app))
		if err != nil {
			return err
		}
		refusals, unknown := broker.Refusals(ctx, app)
		if len(unbound)+len(refusals) > 0 || unknown != nil {
			none = "nothing is bound to " + app
		}
		if _, err := showList(cmd, *format, broker.Dependents(ctx, app), report.Dependents, none); err != nil {
			return err
		}
		if unknown != nil {
			warn(cmd, "refused Dependencies are not known: "+unknown.Error())
		}
		return errors.Join(report.Unbound(aside(cmd, *format), unbound), report.Refusals(aside(cmd, *format), refusals))
	})
	return cmd
}
