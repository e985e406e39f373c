package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/adopt"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/source"
)

func adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Find who calls what in a platform, and put it on the broker",
		Long: `List where workloads name a Service: in their environment, their arguments and
their ConfigMaps. It needs no broker, changes nothing, and reads no Secret's values.

With --to, it also writes a kustomize Component. That labels each called Service,
adds a Dependency for each workload, and has the workload take its addresses from
there. Each container keeps its values, apart from how a Service's name is spelt.`,
		Example: `  depbroker adopt --manifests deploy/
  helm template shop ./chart | depbroker adopt --manifests - --default-namespace shop --to adopted/
  depbroker adopt --kubernetes --namespace shop -o dot | dot -Tsvg > calls.svg`,
		Args: noArgs,
	}
	sources, format := addManifestFlags(cmd), outputFlag(cmd, "text", "text", "json", "dot", "mermaid")
	var options adopt.Options
	namespaceFlag(cmd, &options.Namespace, "adopt only this namespace (default: all)")
	cmd.Flags().BoolVar(&options.ConfigMaps, "configmaps", false, "have the Dependencies write ConfigMaps, and no Secrets")
	folder := cmd.Flags().String("to", "", "write the Component into `folder`; this fails if one of its files is there already")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		set, err := sources.readWorkloads(cmd, options.Namespace)
		if err != nil {
			return err
		}
		options.DefaultNamespace = cmp.Or(sources.options.DefaultNamespace, options.Namespace, defaultNamespace)
		found := adopt.Find(set, options)
		if warn(cmd, found.Warnings...); found.Workloads == 0 {
			return errors.New("there is no Deployment, StatefulSet, DaemonSet, Job or CronJob to read; for a chart or a kustomization, pass what helm template or kustomize build prints")
		}
		switch out := cmd.OutOrStdout(); *format {
		case "json":
			err = report.JSON(out, found)
		case "dot":
			err = report.DOT(out, report.AdoptionGraph(found))
		case "mermaid":
			err = report.Mermaid(out, report.AdoptionGraph(found))
		default:
			err = report.Adoption(out, found)
		}
		if err != nil || *folder == "" {
			return err
		}
		return writeComponent(cmd, *folder, found.Component())
	}
	return cmd
}

func (s *sourceFlags) readWorkloads(cmd *cobra.Command, namespace string) (*manifest.Set, error) {
	if s.kubernetes == (len(s.options.Manifests) > 0) {
		return nil, usagef("pass either --manifests PATH or --kubernetes")
	}
	if err := s.readPipes(cmd); err != nil {
		return nil, err
	}
	api, err := s.connect(cmd)
	set := &manifest.Set{ReadsWorkloads: true, HasNamespace: s.options.DefaultNamespace != ""}
	switch {
	case err != nil:
		return nil, err
	case api != nil:
		err = api.ReadWorkloads(cmd.Context(), namespace, set)
	default:
		source.ReadWorkloads(s.options, set)
	}
	if len(set.Skipped) > 0 {
		warn(cmd, "these files are not YAML, so any calls in them are not seen: "+humanize.Printable(humanize.List(set.Skipped, 5)))
	}
	if err == nil && set.Errors != nil {
		err = set.Errors
	}
	return set, err
}

func writeComponent(cmd *cobra.Command, folder string, files map[string][]byte) error {
	if files == nil {
		cmd.PrintErrln("There is nothing to change, so no file was written.")
		return nil
	}
	for name := range files {
		if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
			return fmt.Errorf("%s exists; delete it, or pass another folder to --to", filepath.Join(folder, name))
		}
	}
	err := os.MkdirAll(folder, 0o750)
	for name, text := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, name), text, 0o600)
		}
	}
	if err == nil {
		cmd.PrintErrf("Add %s to the components of your kustomization.yaml, and apply that.\n", folder)
	}
	return err
}
