package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/cli/credentials"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/render"
)

func bindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bind APP[/PLAN]",
		Short: "Depend on an app, and get its address",
		Long: `Record with a running broker that a consumer depends on an app, and print the
credentials. Run it again to get the current values. PLAN may be left out where
the app has one plan, or one public plan. The app dependency-bundle gives all of
a consumer's dependencies as cdappconfig.json, and waits for the required ones.`,
		Example: `  depbroker bind rbac
  depbroker bind rbac/service.private --namespace shop --consumer checkout --to bindings/rbac
  depbroker bind rbac --mount bindings/rbac --follow --exec 'kill -HUP "$(cat app.pid)"'
  depbroker bind dependency-bundle --namespace shop --consumer checkout --to /cdapp
  depbroker bind dependency-bundle --namespace shop --consumer checkout --merge local.json --to config
  depbroker bind rbac --url https://depbroker.platform.svc --token-file /run/depbroker/token --to /bindings/rbac
  eval "$(depbroker bind rbac -o env)"
  eval "$(depbroker bind rbac --key 'RBAC_ADDR={host}:{port}' -o env)"
  eval "$(depbroker bind koku/api-reads -o env --env-prefix KOKU_READS)"
  depbroker bind rbac --namespace shop -o secret | kubectl apply --server-side -f -`,
	}
	b := addBindFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := b.useMount(); err != nil {
			return err
		}
		if err := b.check(); err != nil {
			return err
		}
		broker, err := b.login.client()
		if err != nil {
			return err
		}
		log := logger(cmd)
		if b.follow {
			if err := b.hook.Check(); err != nil {
				return fmt.Errorf("--exec: %w", err)
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return broker.Follow(ctx, log, b.request, b.interval, func(binding client.Binding) error { return b.refresh(ctx, log, binding) })
		}
		binding, err := broker.Bind(cmd.Context(), log, b.request)
		if err != nil {
			return err
		}
		return b.write(cmd, binding)
	}
	return cmd
}

type bindFlags struct {
	login   *loginFlags
	merge   *mergeFlag
	request client.Request

	output          *string
	dir, secretName string
	mount, prefix   string
	hook            credentials.Hook
	follow          bool
	interval        time.Duration
}

var variablePrefix = regexp.MustCompile(`^[A-Z]([A-Z0-9_]*[A-Z0-9])?$`)

func addBindFlags(cmd *cobra.Command) *bindFlags {
	b := &bindFlags{login: addLoginFlags(cmd), merge: addMergeFlag(cmd), output: outputFlag(cmd, "", "json", "env", "secret")}
	flags, r := cmd.Flags(), &b.request
	addDependency(cmd, &r.Dependency)

	flags.Var(checked{&r.Parameters.MountPath, "path", must(path.IsAbs, "mountPath must be an absolute path, such as /bindings/rbac")},
		"mount-path", "where the app will find the files; adds ca.crt, and points ca_certificate at it")
	flags.StringVar(&r.Parameters.Route, "route", "", "bind the app's route with this `pathPrefix`")
	flags.Var(choice((*string)(&r.Parameters.Format), string(bindings.FormatV2), string(bindings.FormatServiceBinding)),
		"format", "the set of keys: v2 (default) or servicebinding")

	flags.Var(keysFlag{&r.Parameters.Keys}, "key", "a key of your own in place of a format, such as CART_ADDR={host}:{port} or, in a bundle, {cart:host}:{cart:port} (repeatable)")
	flags.StringSliceVar(&r.Required, "dependencies", nil, "for dependency-bundle: the `apps` that it requires (default: from the consumer's manifest)")
	flags.StringSliceVar(&r.Optional, "optional-dependencies", nil, "for dependency-bundle: the `apps` to include if they are in the catalog")
	flags.DurationVar(&r.Timeout, "timeout", 5*time.Minute, "for dependency-bundle: how long to wait for a required app; 0s doesn't wait")

	flags.Lookup("output").Usage += " (default: json, or nothing with --to)"
	flags.Var(label(&b.secretName), "secret-name", "for -o secret: the Secret's name (default [CONSUMER-]APP[-PLAN][-servicebinding][-ROUTE][-keys]-binding)")
	flags.Var(checked{&b.prefix, "name", must(variablePrefix.MatchString, "use capitals and digits, parted by _, such as KOKU_READS")},
		"env-prefix", "for -o env: start the variables with this, not with the app's name")
	flags.StringVar(&b.dir, "to", "", "write one file for each key into `folder`")
	flags.StringVar(&b.mount, "mount", "", "--to and --mount-path in one, for an app that reads the files in the `folder` where bind writes them")
	flags.BoolVar(&b.follow, "follow", false, "keep the files of --to current, until SIGTERM or Ctrl-C")
	flags.DurationVar(&b.interval, "interval", 5*time.Second, "for --follow: the pause between two requests")
	flags.StringVar((*string)(&b.hook), "exec", "", "for --follow: have sh run `command` after each change to the files")
	return b
}

// useMount turns --mount into the two flags that it stands for, --to and --mount-path.
// Whichever form is on the command line overrides the environment variables of the other.
func (b *bindFlags) useMount() error {
	typed, mountPath := b.login.typed, &b.request.Parameters.MountPath
	switch typedOthers := typed("to") || typed("mount-path"); {
	case b.mount == "", typedOthers && !typed("mount"):
		return nil
	case b.dir+*mountPath != "" && typedOthers == typed("mount"):
		return usagef("pass --mount, or --to and --mount-path, not both")
	}
	absolute, err := filepath.Abs(b.mount)
	// A mountPath starts with a slash, so on Windows it is one on the app's current drive.
	b.dir, *mountPath = b.mount, filepath.ToSlash(absolute[len(filepath.VolumeName(absolute)):])
	return err
}

// check refuses now what the broker would refuse only after a bundle's wait.
func (b *bindFlags) check() error {
	r := &b.request
	if err := r.Parameters.Check(r.IsBundle()); err != nil {
		return usagef("--key: %v", err)
	}
	if r.Parameters.Keys != nil && r.IsBundle() {
		if r.Required != nil || r.Optional != nil || b.login.typed("merge") {
			return usagef("--key names the apps and gives no %s, so it takes no --dependencies, --optional-dependencies or --merge", cdappconfig.Key)
		}
		r.Required, b.merge.path = r.Parameters.Keys.Apps(), ""
	}
	switch {
	case r.IsBundle() && r.Consumer == "":
		return usagef("%s needs --consumer, the app whose dependencies it holds", catalog.BundleName)
	case r.IsBundle() && (r.Parameters.Route != "" || r.Parameters.Format == bindings.FormatServiceBinding):
		return usagef("%s takes neither --route nor --format; bind the one app instead", catalog.BundleName)
	case !r.IsBundle() && (r.Required != nil || r.Optional != nil):
		return usagef("--dependencies and --optional-dependencies are for %s", catalog.BundleName)
	case !r.IsBundle() && b.login.typed("merge"):
		return usagef("--merge is for %s", catalog.BundleName)
	case b.follow && (b.dir == "" || *b.output != ""):
		return usagef("--follow keeps files current, so it needs --to or --mount, and takes no -o")
	case b.login.typed("exec") && !b.follow:
		return usagef("--exec needs --follow")
	case b.login.typed("env-prefix") && *b.output != "env":
		return usagef("--env-prefix needs -o env")
	case b.interval <= 0:
		return usagef("--interval must be above 0")
	case r.Timeout < 0:
		return usagef("--timeout must not be below 0")
	case r.IsBundle() && b.merge.isIn(b.dir):
		return usagef("--merge names the file that bind would replace; keep yours outside %s", b.dir)
	case r.IsBundle():
		_, err := b.merge.read()
		return err
	default:
		b.merge.path = "" // DEPBROKER_MERGE is only for bundles
		return nil
	}
}

func (b *bindFlags) write(cmd *cobra.Command, binding client.Binding) error {
	merged, files, err := b.merge.apply(binding.Credentials)
	if err != nil {
		return err
	}
	if b.dir != "" {
		if _, err := credentials.WriteDir(b.dir, files, b.merge.private); err != nil || *b.output == "" {
			return err
		}
	}
	switch *b.output {
	case "env":
		for key, value := range files {
			if len(value) > credentials.MaxVariable {
				warn(cmd, key+": Linux starts no program that has a variable this long; write files with --to")
			}
		}
		r := b.request
		if r.Parameters.Keys == nil {
			b.prefix = cmp.Or(b.prefix, r.App)
		}
		return credentials.WriteEnv(cmd.OutOrStdout(), b.prefix, files, r.Parameters.OptionalKeys(r.IsBundle())...)
	case "secret":
		ref := render.Ref{Name: cmp.Or(b.secretName, b.request.SecretName()), Namespace: b.login.config.Namespace}
		secret, err := render.BindingSecret(ref, b.request.Parameters.Format, files)
		if err != nil {
			return err
		}
		return showObjects(cmd, secret)
	default:
		return report.JSON(cmd.OutOrStdout(), merged)
	}
}

func (b *bindFlags) refresh(ctx context.Context, log *slog.Logger, binding client.Binding) error {
	_, files, err := b.merge.apply(binding.Credentials)
	if err != nil {
		return err
	}
	changed, err := credentials.WriteDir(b.dir, files, b.merge.private)
	if len(changed) > 0 {
		log.Info("files changed", "dependency", b.request.String(), "folder", b.dir, "keys", changed)
		if err := b.hook.Run(ctx, changed); err != nil && ctx.Err() == nil {
			log.Warn("--exec failed; following goes on", "dependency", b.request.String(), "error", err.Error())
		}
	}
	return err
}
