package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/auth"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Open the console of a broker in a cluster",
		Long: `Print a URL on this machine at which a browser has the broker's console, and serve it
until Ctrl-C. It signs in by your kubeconfig, which needs the chart's viewer Role.`,
		Example: `  depbroker console --service platform/depbroker`,
		Args:    noArgs,
	}
	service, address := addServiceFlag(cmd), anyLocalPort
	listenFlag(cmd, &address)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if service.name == "" {
			return usagef("pass the broker's --service, such as platform/depbroker")
		}
		t, err := service.open(auth.Viewer, address)
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		if _, err = fmt.Fprintln(cmd.OutOrStdout(), t.ConsoleURL()); err == nil {
			<-ctx.Done()
		}
		return err
	}
	return cmd
}
