package main

import (
	"bytes"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/osb"
)

func catalogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "catalog",
		Short: "List what a namespace sees",
		Long: `List the plans that a namespace sees, or without --namespace the shared catalog.
The JSON is the OSB catalog.

From manifests it needs no broker. While an app moves, the table shows the
address for a caller that sets no consumer.

With --url it asks a running broker, and signs in as bind does, or as _cluster
for the shared catalog. The table then has only apps and plans, since an OSB
catalog holds no addresses. DEPBROKER_URL is ignored if you give manifests.`,
		Example: `  depbroker catalog --example --namespace sre
  depbroker catalog --manifests deploy/ -o json
  depbroker catalog --url http://127.0.0.1:8005 --namespace shop`,
		Args: noArgs,
	}
	sources, login, format := addSourceFlags(cmd), addLoginFlags(cmd), outputFlag(cmd, "table", "table", "json")
	flags := cmd.Flags()
	flags.Lookup("namespace").Usage = "whose catalog to list (default: the token's, or else the shared one)"
	url := flags.Lookup("url")
	url.Usage, url.DefValue = "ask the broker at this `URL`, and read no manifests", ""
	login.config.URL, login.shared = "", true

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case login.namesBroker() && sourcesTyped(cmd):
			return usagef("pass --url, or what to read, not both")
		case login.namesBroker(), login.config.URL+login.service.name != "" && !sources.given():
			return askCatalog(cmd, login, *format)
		case !sources.given():
			return usagef("nothing to read; pass --manifests PATH, --kubernetes, --example, or a broker's --url")
		}
		namespace := login.config.Namespace
		loaded, err := sources.load(cmd)
		if err != nil {
			return err
		}
		view := loaded.Policies.View(loaded.Catalog, namespace)
		if err := view.Err(); err != nil {
			return err
		}
		if *format == "table" {
			return report.Catalog(cmd.OutOrStdout(), view, namespace, bindings.CA{Path: sources.caPath})
		}
		var listing bytes.Buffer
		if _, err := osb.NewEncoder(loaded.Catalog).Listing(view).WriteTo(&listing); err != nil {
			return err
		}
		return report.JSON(cmd.OutOrStdout(), json.RawMessage(listing.Bytes()))
	}
	return cmd
}

func askCatalog(cmd *cobra.Command, login *loginFlags, format string) error {
	broker, err := login.client()
	if err != nil {
		return err
	}
	if login.config.Username == auth.Cluster && login.config.Namespace != "" {
		return usagef("%s sees only the shared catalog; leave out --namespace or --username", auth.Cluster)
	}
	listing, err := broker.Catalog(cmd.Context())
	if err != nil {
		return err
	}
	if format == "table" {
		return report.Plans(cmd.OutOrStdout(), listing)
	}
	return report.JSON(cmd.OutOrStdout(), listing.JSON)
}
