package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/query"
)

func movesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "moves [APP]",
		Short: "Say who has followed a moving app, and whether the local one can go",
		Long: `Ask a running broker about each app that is both local and remote: which
consumers hold the remote address, which wait for the remote app and why, which
are in serves but still hold the old address, which are not in serves, which
can't move, and which have never bound. It is also the dry run: before a
consumer is in serves, its note says what it would wait for. For an APP that
runs only here, list what stands in the way of a move: plans that a gateway
can't carry, and pods that mount no token.`,
		Example: `  depbroker moves
  until depbroker moves rbac --exit-code; do sleep 10; done`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneArg("the name of an app with no plan, or none", names.IsLabel)(cmd, args)
		},
	}
	login, format := addViewerFlags(cmd), outputFlag(cmd, "table", "table", "json")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 1 until it is safe to delete the local app")
	cmd.RunE = login.withAdmin(func(broker *client.Admin, apps []string) error {
		if len(apps) == 0 {
			for move, err := range broker.Moves(cmd.Context()) {
				if err != nil {
					return err
				}
				apps = append(apps, move.App)
			}
		}
		details := func(yield func(query.MoveDetail, error) bool) {
			for _, app := range apps {
				if !yield(broker.Move(cmd.Context(), app)) {
					return
				}
			}
		}
		moves, err := showList(cmd, *format, details, report.Moves, "no app is moving")
		if err == nil && *exitCode && slices.ContainsFunc(moves, func(m query.MoveDetail) bool { return !m.CanGo }) {
			return errors.New("a local app can't go yet")
		}
		return err
	})
	return cmd
}
