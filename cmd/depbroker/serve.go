package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/controller/restarts"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/server"
	"github.com/depbroker/depbroker/internal/source/files"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: `Run the broker until SIGTERM or Ctrl-C. It follows changes to the manifests
and certificates, and keeps the last good ones while they are broken. With
--example, it prints a bind and a curl to paste.

--dependencies, --ca-configmap, --forget-deleted-namespaces, --refresh-secrets,
--apply-routes and --apply-network-policies need --kubernetes. With that flag,
the broker also accepts ServiceAccount tokens. --update-pods needs
--dependencies or --refresh-secrets. Brokers that share a --database-url need
one --key-file.

A client has 10 s to send its headers (64 KiB at most), 30 s for the whole request,
and 60 s to take the reply. An idle connection closes after 2 minutes.`,
		Example: `  depbroker serve --example
  depbroker serve --manifests deploy/ --listen :8005 --data-dir /var/lib/depbroker`,
		Args: noArgs,
	}
	sources, data, parent, flags := addSourceFlags(cmd), addDataFlags(cmd), addParentFlags(cmd), cmd.Flags()
	config, cluster := server.Config{Listen: defaultListen}, server.Cluster{}
	listenFlag(cmd, &config.Listen)
	own := addInstallFlags(cmd)
	flags.StringVar(&config.PeersListen, "peers-listen", "", "also listen on this `address`, where only /peers/ is served")
	flags.BoolVar(&config.PeersPlain, "peers-plain", false, "serve that address without TLS, for a gateway that terminates TLS")
	flags.StringVar(&config.CAFile, "ca-file", "", "PEM `file` of the cluster's CA (512 KiB at most), for bindings that carry it")
	flags.BoolVar(&config.CAOptional, "ca-optional", false, "start without a CA, and report it, if --ca-file is missing or refused")
	flags.StringVar(&sources.caConfigMap, "ca-configmap", "", "read the cluster's CA from the ConfigMap of this `name` in the broker's namespace, not from a file")
	flags.StringVar(&cluster.Release, "release", "depbroker", "the `name` that, with its namespace, marks the Dependencies' Secrets as this broker's")
	flags.StringVar(&cluster.CAKey, "ca-configmap-key", "ca.crt", "the `key` of the CA in that ConfigMap")
	flags.StringVar(&config.TLSCertFile, "tls-cert-file", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&config.TLSKeyFile, "tls-key-file", "", "PEM `file` of that certificate's key")
	flags.StringVar(&config.TLSCAFile, "ca-bundle-file", "", "PEM `file` of that certificate's CA, which goes into the ServiceBroker that 'depbroker credentials' prints with --service")
	flags.StringVar(&config.Broker.ReplaceKey, "replace-key", "", "accept a new key, given the old key's `fingerprint`; that ends every password")
	addDatabaseFlag(cmd, &config.Broker.DatabaseURL)
	flags.IntVar(&config.Broker.Limits.Instances, "max-instances", core.DefaultLimit, "the most instances that one namespace may have")
	flags.IntVar(&config.Broker.Limits.Bindings, "max-bindings", core.DefaultLimit, "the most bindings that one namespace may have")
	maxBytes := resource.QuantityValue{Quantity: *resource.NewQuantity(core.DefaultMaxBytes, resource.BinarySI)}
	flags.Var(&maxBytes, "max-bytes", "how much of the store one namespace may fill")
	flags.DurationVar(&config.Broker.WaitTimeout, "wait-timeout", core.DefaultWaitTimeout, "how long service-catalog waits for a bundle's required apps before the provision fails")
	flags.BoolVar(&config.CheckTargets, "check-targets", false, "probe the remote address of each moving app, and move no consumer there until it answers")
	flags.BoolVar(&cluster.RefreshSecrets, "refresh-secrets", false, "update service-catalog's Secrets when their bindings change")
	flags.BoolVar(&cluster.Dependencies, "dependencies", false, "give each Dependency in the cluster its Secret, and keep that current")
	flags.BoolVar(&cluster.DependencySecrets, "dependency-secrets", true, "let Dependencies write Secrets")
	flags.BoolVar(&cluster.DependencyConfigMaps, "dependency-configmaps", false, "let Dependencies write ConfigMaps")
	flags.BoolVar(&cluster.ForgetDeletedNamespaces, "forget-deleted-namespaces", false, "when a namespace is deleted, delete its instances and bindings, and end its passwords")
	flags.BoolVar(&cluster.UpdatePods, "update-pods", false, "after a Secret changes, refresh the pods that mount it, and roll the workloads whose Dependency has restart: true")
	flags.IntVar(&cluster.RestartsPerMinute, "restarts-per-minute", restarts.DefaultPerMinute, "the most workloads that --update-pods rolls in a minute")
	flags.BoolVar(&cluster.ApplyRoutes, "apply-routes", false, "keep the gateway objects of each App in the cluster")
	flags.BoolVar(&cluster.ApplyNetworkPolicies, "apply-network-policies", false, "for each isolated app, keep NetworkPolicies that admit only its dependents")
	flags.Var(label(&cluster.ProxiesNamespace), "gateway-pods-namespace", "namespace of the gateway's proxies, which may reach an isolated app's routes (default: envoy-gateway-system on Envoy Gateway, and otherwise the Gateway's namespace)")
	flags.StringSliceVar(&config.Network.AlwaysAllow, "always-allow", nil, "`namespaces` that may reach every port of an isolated app, such as monitoring's")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		config.Broker.Limits.Bytes = maxBytes.Value()
		switch {
		case (config.TLSCertFile == "") != (config.TLSKeyFile == ""):
			return usagef("pass --tls-cert-file and --tls-key-file together")
		case config.Broker.Limits.Instances < 1 || config.Broker.Limits.Bindings < 1:
			return usagef("--max-instances and --max-bindings must be at least 1")
		case config.Broker.Limits.Bytes < 1<<10:
			return usagef("--max-bytes must be at least 1Ki; write a size such as 128Mi")
		case slices.ContainsFunc(sources.paths(), files.IsPipe):
			return usagef("serve reads its files again when they change, so it can't take standard input or a pipe; save the input to a file")
		case config.Broker.WaitTimeout <= 0:
			return usagef("--wait-timeout must be above 0")
		case (cluster.RefreshSecrets || cluster.ApplyRoutes) && !sources.kubernetes:
			return usagef("--refresh-secrets and --apply-routes need --kubernetes")
		case (cluster.Dependencies || sources.caConfigMap != "") && !sources.kubernetes:
			return usagef("--dependencies and --ca-configmap need --kubernetes")
		case cluster.ForgetDeletedNamespaces && !sources.kubernetes:
			return usagef("--forget-deleted-namespaces needs --kubernetes")
		case parent.GateURL != "" && !sources.kubernetes:
			return usagef("--gate-url needs --kubernetes")
		case cluster.ApplyNetworkPolicies && !sources.kubernetes:
			return usagef("--apply-network-policies needs --kubernetes")
		case slices.ContainsFunc(config.Network.AlwaysAllow, func(name string) bool { return !names.IsLabel(name) }):
			return usagef("--always-allow takes the names of namespaces, and no patterns; %s", names.LabelRule)
		case cluster.UpdatePods && !cluster.Dependencies && !cluster.RefreshSecrets:
			return usagef("--update-pods needs --dependencies or --refresh-secrets")
		case (cluster.DependencyConfigMaps || !cluster.DependencySecrets) && (!cluster.Dependencies || !cluster.DependencyConfigMaps):
			return usagef("--dependency-configmaps needs --dependencies, and --dependency-secrets=false needs both")
		case cluster.RestartsPerMinute < 1:
			return usagef("--restarts-per-minute must be at least 1")
		case config.CAFile != "" && sources.caConfigMap != "":
			return usagef("pass --ca-file or --ca-configmap, not both")
		}
		if cluster.Cluster, err = sources.connect(cmd); err != nil {
			return err
		}
		config.Sources = sources.options
		cluster.Name, cluster.Parent, cluster.Replicated = own.Name, *parent, config.Broker.DatabaseURL != ""
		config.Network.Gateway = isolation.GatewayIn(cmp.Or(cluster.ProxiesNamespace, parent.Namespace))
		if sources.kubernetes {
			config.Cluster = &cluster
		}
		config.Broker.DataDir, config.Broker.KeyFile = data.dir, data.keyFile
		config.CAPath, config.Broker.Log = sources.caPath, logger(cmd)
		if cluster.Replicated && data.keyFile == "" {
			config.Broker.Log.Warn("replicas accept each other's passwords only if they share a key; pass --key-file")
		}
		if config.Install, err = own.connect(cluster.Cluster, config); err != nil {
			return err
		}
		if sources.example {
			config.Ready = func(url string) { printNextSteps(cmd.OutOrStdout(), url, data) }
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		return server.Run(ctx, config)
	}
	return cmd
}

func addDatabaseFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "database-url", "", "keep the store in the PostgreSQL at this `URL`, not in --data-dir")
}

// untilSignal returns a context that SIGTERM or Ctrl-C ends.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	return ctx, stop
}

func printNextSteps(w io.Writer, url string, data *dataFlags) {
	var keyFlags, urlFlags []string
	if data.keyFile != "" {
		keyFlags = []string{"--key-file", data.keyFile}
	} else if data.dir != defaultDataDir {
		keyFlags = []string{"--data-dir", data.dir}
	}
	if url != defaultURL {
		urlFlags = []string{"--url", url}
	}
	self := os.Args[0]
	bind := slices.Concat([]string{self, "bind", "rbac"}, urlFlags, keyFlags)
	password := slices.Concat([]string{self, "credentials", "--namespace", defaultNamespace, "-o", "password"}, keyFlags)
	fmt.Fprintf(w, `
The example platform is at %s. In another terminal, in this folder, try:

  %s
  curl -sS -u "%s:$(%s)" -H 'X-Broker-API-Version: 2.17' %s

`, url, report.ShellCommand(bind...), defaultNamespace, report.ShellCommand(password...),
		report.ShellCommand(url+"/namespaces/"+defaultNamespace+"/v2/catalog"))
}
