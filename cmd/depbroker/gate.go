package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/server"
)

func gateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "Check callers' tokens for a gateway",
		Long: `Check callers' tokens for a gateway, until SIGTERM or Ctrl-C. A proxy sends a
request's Authorization header to /check/NAMESPACE/APP, and gets 200, 401 or 403.

A broker started with --gate-url writes the rules to ConfigMaps, so the gate
works while the broker is down. It finds the cluster as kubectl does, and needs
only the right to list and watch ConfigMaps in the broker's namespace.`,
		Example: `  depbroker gate --listen :8006 --namespace platform`,
		Args:    noArgs,
	}
	address, namespace := "127.0.0.1:8006", ""
	listenFlag(cmd, &address)
	namespaceFlag(cmd, &namespace, "the broker's namespace, if it is not the pod's or the kubeconfig's")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := cluster.Connect("", logger(cmd))
		if err != nil {
			return err
		}
		c.Namespace = cmp.Or(namespace, c.Namespace)
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		return server.RunGate(ctx, address, c)
	}
	return cmd
}
