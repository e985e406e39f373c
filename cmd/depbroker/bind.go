package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/output"
)

func bindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bind APP[/PLAN]",
		Short: "Depend on an app, and get its address",
		Long: `Record with a running broker that a consumer depends on an app, and print the
credentials. Run it again for today's. PLAN may be left out where the app has
one plan, or one public plan.`,
		Example: `  depbroker bind rbac
  depbroker bind rbac/service.private --namespace shop --consumer checkout --to bindings/rbac
  eval "$(depbroker bind rbac -o env)"
  depbroker bind rbac --namespace shop -o secret | kubectl apply -f -`,
	}
	dependency, login := addDependency(cmd), addLoginFlags(cmd)
	format := outputFlag(cmd, "", "json", "env", "secret")
	cmd.Flags().Lookup("output").Usage += " (default: json, or nothing with --to)"
	dir := cmd.Flags().String("to", "", "write one file for each key into `folder`")
	var secretName string
	cmd.Flags().Var(label(&secretName), "secret-name", "for -o secret: the Secret's name (default APP[-PLAN]-binding)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		broker, err := login.client()
		if err != nil {
			return err
		}
		binding, err := broker.Bind(*dependency)
		if err != nil {
			return err
		}
		if binding.Gone {
			logger(cmd).Warn("the broker no longer offers this plan to this consumer; these are the credentials last delivered", "dependency", dependency.String())
		}
		files, err := bindings.Files(binding.Credentials)
		if err != nil {
			return err
		}
		if *dir != "" {
			if err := output.Dir(*dir, files); err != nil || *format == "" {
				return err
			}
		}
		switch *format {
		case "env":
			return output.Env(cmd.OutOrStdout(), dependency.App, files)
		case "secret":
			name := cmp.Or(secretName, strings.ReplaceAll(dependency.String(), "/", "-")+"-binding")
			return output.Secret(cmd.OutOrStdout(), output.Ref{Name: name, Namespace: login.config.Namespace}, files)
		default:
			return output.JSON(cmd.OutOrStdout(), binding.Credentials)
		}
	}
	return cmd
}
