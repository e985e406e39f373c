package main

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/source"
)

func renderCommand() *cobra.Command {
	kinds := []string{"gateway", "remote", "network-policy"}
	cmd := &cobra.Command{
		Use:   "render gateway|remote|network-policy APP",
		Short: "Print an app's gateway objects, its App for other clusters, or its NetworkPolicies",
		Example: `  depbroker render gateway rbac --manifests apps | kubectl apply -f -
  depbroker render remote rbac --manifests apps > ../other-cluster/rbac.yaml`,
		RunE: func(_ *cobra.Command, args []string) error {
			hint := ""
			if len(args) > 0 {
				hint = names.Hint(args[0], kinds)
			}
			return usagef("say what to render: gateway APP, remote APP or network-policy APP%s", hint)
		},
	}
	cmd.AddCommand(renderGatewayCommand(), renderRemoteCommand(), renderNetworkPolicyCommand())
	return cmd
}

func renderGatewayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "gateway APP",
		Short:   "Print the HTTPRoutes and policies that put an app on a gateway",
		Example: `  depbroker render gateway rbac --manifests apps --gateway-name edge | kubectl apply -f -`,
	}
	parent := addParentFlags(cmd)
	cmd.Flags().Var(choice((*string)(&parent.Kind), string(render.Envoy), string(render.Traefik)), "gateway-kind", "the Gateway's implementation: envoy or traefik")
	return rendering(cmd, func(loaded source.Result, app *catalog.App) ([]any, []string, error) {
		if err := render.CheckNames(loaded.Catalog, app); err != nil {
			return nil, nil, err
		}
		objects, err := render.Gateway(app, *parent, loaded.Peers.Callers(app, nil, nil).Allowed...)
		if err == nil && app.Routing.EnforceAtGateway && objects.Check() == nil {
			err = usagef("%s has enforceAtGateway, for which Traefik needs the gate; pass --gate-url", app.Name)
		}
		return objects.All(), objects.Warnings, err
	})
}

// addParentFlags adds the flags that name the Gateways which routes attach to.
func addParentFlags(cmd *cobra.Command) *render.Parent {
	parent := render.DefaultParent()
	flags := cmd.Flags()
	flags.Var(label(&parent.Namespace), "gateway-namespace", "namespace of the Gateways")
	flags.Var(objectName(&parent.Name), "gateway-name", "the public Gateway")
	flags.Var(objectName(&parent.InternalName), "internal-gateway-name", "the internal Gateway")
	flags.Var(objectName(&parent.HTTPSSection), "https-section", "the Gateway's listener for apps with TLS")
	flags.Var(objectName(&parent.HTTPSection), "http-section", "the Gateway's listener for apps without TLS")
	flags.Var(checked{&parent.GateURL, "URL", must(isBaseURL, "give an http or https URL with no user, query or fragment")}, "gate-url", "where a proxy such as Traefik reaches the gate, which checks tokens for it")
	return &parent
}

func renderRemoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remote APP",
		Short: "Print the App by which other clusters reach an app through its gateway",
		Example: `  depbroker render remote rbac --manifests apps > ../other-cluster/rbac.yaml
  depbroker render remote rbac --manifests apps --as clowdappref --env-name prod`,
	}
	kind, envName := "app", ""
	cmd.Flags().Var(choice(&kind, "app", "clowdappref"), "as", "app, or clowdappref for a cluster that runs Clowder")
	cmd.Flags().Var(objectName(&envName), "env-name", "the other cluster's ClowdEnvironment, for a ClowdAppRef (default: that of --environment)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if envName != "" && kind == "app" {
			return usagef("--env-name needs --as clowdappref")
		}
		return nil
	}
	return rendering(cmd, func(_ source.Result, app *catalog.App) ([]any, []string, error) {
		if kind == "app" {
			remote, warnings, err := render.RemoteApp(app)
			return []any{remote}, warnings, err
		}
		envName = cmp.Or(envName, cmd.Flag("environment").Value.String())
		ref, warnings, err := render.RemoteClowdAppRef(app, envName)
		if envName == "" {
			warnings = append(warnings, "envName is empty, and Clowder needs it; pass --env-name with the other cluster's ClowdEnvironment")
		}
		return []any{ref}, warnings, err
	})
}

// rendering makes cmd find the app that its argument names, and print the
// objects that build makes of it.
func rendering(cmd *cobra.Command, build func(source.Result, *catalog.App) (objects []any, warnings []string, err error)) *cobra.Command {
	var namespace string
	sources := addSourceFlags(cmd)
	namespaceFlag(cmd, &namespace, "take this namespace's private copy of the app, if it has one")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("render %s takes one argument, APP", cmd.Name())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		loaded, err := sources.load(cmd)
		if err != nil {
			return err
		}
		app, err := query.FindApp(loaded.Catalog, namespace, args[0])
		if err != nil {
			return err
		}
		objects, warnings, err := build(loaded, app)
		if err != nil {
			return err
		}
		warn(cmd, warnings...)
		return showObjects(cmd, objects...)
	}
	return cmd
}

// objectName is a flag for a name that, unlike a label, may have dots.
func objectName(value *string) checked {
	valid := func(s string) bool { return names.IsHost(s) && names.Host(s) == s }
	return checked{value, "name", must(valid, "use lower-case letters, digits, '-' and '.'")}
}

func isBaseURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(text, "?#")
}
