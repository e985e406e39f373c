package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/cli/report"
)

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke (--namespace NS | --peer NAME | --cluster | --viewer | --admin)",
		Short: "End one user's passwords",
		Long: `Tell a running broker to refuse every password that one user has been issued so
far. Other users' passwords keep working, and 'depbroker credentials' gives a
new one. The user must be named on the command line, and not by a DEPBROKER_
variable.

It holds within about a second on every replica, and across restarts. Tokens,
instances and bindings are untouched. Whoever holds the key can still make
passwords: if the key has leaked, replace it.

A password's time of issue comes from the machine that ran credentials, and the
cut-off from the broker. If that machine's clock is N seconds behind, wait N
seconds before you issue a new password. If it is N seconds ahead, passwords
that were issued in the last N seconds stay valid.`,
		Example: `  depbroker revoke --namespace team-a
  depbroker revoke --admin`,
		Args: noArgs,
	}
	var namespace, peer string
	login, format, flags := addBrokerFlags(cmd), outputFlag(cmd, "text", "text", "json"), cmd.Flags()
	namespaceFlag(cmd, &namespace, "end this namespace's passwords")
	flags.Var(label(&peer), "peer", "end the passwords by which this Peer's broker imports from here")
	cluster := flags.Bool("cluster", false, "end the passwords of "+auth.Cluster+", for the shared catalog")
	viewer := flags.Bool("viewer", false, "end the passwords of "+auth.Viewer)
	admin := flags.Bool("admin", false, "end the passwords of "+auth.Admin+", this command's too")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// DEPBROKER_NAMESPACE may have been set for bind, and must not choose whose passwords are
		// revoked.
		var users []string
		if flags.Changed("namespace") {
			users = append(users, namespace)
		}
		if flags.Changed("peer") {
			users = append(users, auth.Peer(peer))
		}
		if flags.Changed("cluster") && *cluster {
			users = append(users, auth.Cluster)
		}
		if flags.Changed("viewer") && *viewer {
			users = append(users, auth.Viewer)
		}
		if flags.Changed("admin") && *admin {
			users = append(users, auth.Admin)
		}
		if len(users) != 1 {
			return usagef("pass exactly one of --namespace NS, --peer NAME, --cluster, --viewer and --admin, on the command line")
		}
		broker, err := login.admin()
		if err != nil {
			return err
		}
		revocation, err := broker.Revoke(cmd.Context(), users[0])
		if err != nil {
			return err
		}
		if *format == "json" {
			return report.JSON(cmd.OutOrStdout(), revocation)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "the passwords of %s are revoked; `depbroker credentials` gives a new one\n", revocation.User)
		return err
	}
	return cmd
}
