package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/cli/launch"
	"github.com/depbroker/depbroker/internal/names"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command on this machine with an app's dependencies",
		Long: `Run a command with the dependencies of --consumer, or those in --dependencies,
in three forms:

  ACG_CONFIG          names a cdappconfig.json, for Clowder's libraries
  RBAC_URI, ...       the variables of bind -o env, for each app
  DEPBROKER_BINDINGS  names a folder with rbac/uri, rbac/PLAN/uri, ...

Each --key adds a variable of your own, and the apps that its template names are
added to --dependencies. With --manifests, --example or --kubernetes it needs no
broker. Otherwise it asks the one at --url, and leaves no instance or binding
there. It passes on signals, exits with the command's status, and removes its
files.

--override APP=URL replaces the address of all of an app's plans, and
APP/PLAN=URL that of one. The app may be missing from the catalog; its plan is
then called "` + launch.UnknownPlan + `" unless you name one.`,
		Example: `  depbroker run --example --dependencies rbac -- printenv RBAC_URI
  depbroker run --example --key 'RBAC_ADDR={rbac:host}:{rbac:port}' -- printenv RBAC_ADDR
  depbroker run --manifests deploy/ --namespace shop --consumer checkout --override rbac=http://localhost:8000 -- ./checkout
  depbroker run --url https://depbroker.example.com --namespace shop --consumer checkout --merge local.json -- npm start`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("run needs a command, after --")
			}
			return nil
		},
	}
	r, flags := &runFlags{sources: addSourceFlags(cmd), login: addLoginFlags(cmd), merge: addMergeFlag(cmd)}, cmd.Flags()
	flags.SetInterspersed(false) // the command's flags are its own
	flags.Var(label(&r.needs.Consumer.Name), "consumer", "the app that has the dependencies")
	flags.StringSliceVar(&r.needs.Required, "dependencies", nil, "the `apps` that it requires (default: from the consumer's manifest)")
	flags.StringSliceVar(&r.needs.Optional, "optional-dependencies", nil, "the `apps` to include if they are in the catalog")
	flags.Var(keysFlag{&r.keys}, "key", "set a variable, such as CART_ADDR={cart:host}:{cart:port}, and require the apps that it names (repeatable)")
	flags.StringArrayVar(&r.overrides, "override", nil, "give an app another address, as `APP[/PLAN]=URL` (repeatable)")
	flags.StringVar(&r.caFile, "ca-file", "", "PEM `file` of the cluster's CA, for the apps that have TLS (default: the broker's)")
	flags.Lookup("default-namespace").Usage += " (default: --namespace)"
	flags.Lookup("ca-path").Hidden, flags.Lookup("id-seed").Hidden = true, true // neither has an effect here
	cmd.RunE = r.run
	return cmd
}

type runFlags struct {
	sources   *sourceFlags
	login     *loginFlags
	merge     *mergeFlag
	needs     bindings.Needs
	keys      bindings.Keys
	overrides []string
	caFile    string

	signals launch.Signals
}

// An exitStatus is that of the command which run started.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func (r *runFlags) run(cmd *cobra.Command, args []string) error {
	if err := r.keys.Check(true); err != nil {
		return usagef("--key: %v", err)
	}
	r.needs.Required = append(r.needs.Required, r.keys.Apps()...)
	overrides, err := launch.ParseOverrides(r.overrides)
	switch {
	case err != nil:
		return usagef("--override: %v", err)
	case r.needs.Consumer.Name == "" && r.needs.Required == nil && r.needs.Optional == nil:
		return usagef("pass --consumer, the app whose manifest lists the dependencies, or --dependencies")
	case slices.ContainsFunc(slices.Concat(r.needs.Required, r.needs.Optional), func(app string) bool { return !names.IsLabel(app) }):
		return usagef("--dependencies and --optional-dependencies take the names of apps; %s", names.LabelRule)
	}
	base, err := r.merge.read()
	if err != nil {
		return err
	}
	bundle, err := r.bundle(cmd, overrides)
	if err != nil {
		return err
	}
	if r.caFile != "" {
		ca, err := certs.ReadFile(r.caFile)
		if err != nil {
			return fmt.Errorf("--ca-file: %w", err)
		}
		bundle.CA = string(ca.PEM)
	}
	if err := bundle.Override(overrides); err != nil {
		return fmt.Errorf("--override: %w", err)
	}
	return r.start(cmd, args, bundle, base)
}

// bundle gets the dependencies, from manifests or a broker. It starts to hold back signals
// just before there is something to clean up.
func (r *runFlags) bundle(cmd *cobra.Command, overrides launch.Overrides) (*launch.Bundle, error) {
	s := r.sources
	if sourcesTyped(cmd) && r.login.namesBroker() {
		return nil, usagef("pass --url to ask a broker, or --manifests, --example or --kubernetes, not both")
	}
	if r.login.namesBroker() || !s.given() {
		return r.ask(overrides)
	}
	s.options.DefaultNamespace = cmp.Or(s.options.DefaultNamespace, r.login.config.Namespace)
	r.needs.Consumer.Namespace = cmp.Or(r.login.config.Namespace, s.options.DefaultNamespace, defaultNamespace)
	loaded, err := s.load(cmd)
	if err != nil {
		return nil, err
	}
	r.signals = launch.HoldSignals()
	return launch.FromCatalog(loaded.Policies.View(loaded.Catalog, r.needs.Consumer.Namespace), r.needs, overrides)
}

func (r *runFlags) ask(overrides launch.Overrides) (*launch.Bundle, error) {
	broker, err := r.login.client()
	if err != nil {
		return nil, fmt.Errorf("%w; to run with no broker, pass --manifests", err)
	}
	request := client.Request{
		Dependency: client.Dependency{App: catalog.BundleName, Consumer: cmp.Or(r.needs.Consumer.Name, "depbroker-run")},
		Optional:   r.needs.Optional,
	}
	for _, app := range r.needs.Required {
		if overrides.Has(app) {
			request.Optional = append(request.Optional, app)
		} else {
			request.Required = append(request.Required, app)
		}
	}
	if r.needs.Required != nil && request.Required == nil {
		request.Required = []string{} // none, rather than the manifest's
	}
	credentials, err := broker.Peek(request, func() { r.signals = launch.HoldSignals() })
	if err != nil {
		return nil, err
	}
	return launch.FromCredentials(credentials, r.needs)
}

func (r *runFlags) start(cmd *cobra.Command, args []string, bundle *launch.Bundle, base cdappconfig.Base) error {
	dir, err := os.MkdirTemp("", "depbroker-run-")
	if err != nil {
		return err
	}
	defer func() {
		if err := os.RemoveAll(dir); err != nil {
			warn(cmd, err.Error())
		}
	}()
	env, warnings, err := bundle.Write(dir, base, os.Environ())
	if err != nil {
		return err
	}
	own, err := bundle.Variables(r.keys)
	if err != nil {
		return fmt.Errorf("--key: %w", err)
	}
	warn(cmd, warnings...)
	status, err := r.signals.Run(args, append(env, own...))
	if err != nil {
		cmd.PrintErrln("depbroker:", err)
	}
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}
