package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/examples"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/source/files"
)

// sourceFlags say where the catalog comes from.
type sourceFlags struct {
	options             source.Options
	example, kubernetes bool
	caPath              string
	caConfigMap         string                  // only serve has this flag
	offers              map[string]*peers.Offer // what a broker's peers offer, for diff --url
}

func addSourceFlags(cmd *cobra.Command) *sourceFlags {
	s, flags := addManifestFlags(cmd), cmd.Flags()
	flags.BoolVar(&s.example, "example", false, "read the example platform that is built in")
	flags.StringSliceVar(&s.options.Publishers, "publishers", nil, "`patterns` of the namespaces whose objects may be offered to others (default: the broker's own)")
	flags.StringVar(&s.options.Environment, "environment", "", "`name` of the Clowder environment to serve (default: the only ClowdEnvironment in the files, or the oldest in the cluster)")
	flags.StringVar(&s.caPath, "ca-path", bindings.DefaultCAPath, "`path` at which consumers find the cluster's CA")
	flags.StringVar(&s.options.Seed, "id-seed", catalog.DefaultSeed, "`text` that sets this broker's ids apart from another's")
	return s
}

// addManifestFlags adds those that say only what to read.
func addManifestFlags(cmd *cobra.Command) *sourceFlags {
	s, flags := &sourceFlags{}, cmd.Flags()
	flags.StringArrayVar(&s.options.Manifests, "manifests", nil, "read the file at `path`, or the folder and those below it; except in serve, - is standard input (repeatable)")
	flags.StringArrayVar(&s.options.Exclude, "exclude", nil, "skip files and folders that match `glob` (repeatable)")
	flags.BoolVar(&s.kubernetes, "kubernetes", false, "read the objects of the cluster that this runs in, or of $KUBECONFIG")
	flags.Var(label(&s.options.DefaultNamespace), "default-namespace", "namespace of objects that name none")
	flags.StringArrayVar(&s.options.Params, "param", nil, "set a Template's parameter, as `NAME=value` (repeatable)")
	flags.StringArrayVar(&s.options.ParamFiles, "param-file", nil, "read Template parameters from `file` (repeatable)")
	return s
}

func (s *sourceFlags) given() bool {
	return len(s.options.Manifests) > 0 || s.example || s.kubernetes
}

// sourcesTyped reports whether the command line, and not only the environment, says what to read.
func sourcesTyped(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"manifests", "example", "kubernetes"}, cmd.Flags().Changed)
}

// connect completes the options, and returns the cluster, or nil without --kubernetes.
func (s *sourceFlags) connect(cmd *cobra.Command) (api *cluster.Cluster, err error) {
	switch {
	case s.example:
		s.options.Example = examples.Manifests
	case !s.given():
		return nil, usagef("nothing to read; pass --manifests PATH, --kubernetes, or --example")
	}
	if len(s.options.Publishers) > 0 && !s.kubernetes {
		return nil, usagef("--publishers needs --kubernetes")
	}
	if err := s.options.Validate(); err != nil {
		return nil, usagef("%v", err)
	}
	if s.kubernetes {
		if api, err = cluster.Connect(s.caConfigMap, logger(cmd)); err != nil {
			return nil, err
		}
		if s.options.Namespace = api.Namespace; len(s.options.Publishers) == 0 {
			s.options.Publishers = []string{api.Namespace}
		}
		api.Publishers = s.options.Publishers
	}
	return api, nil
}

func (s *sourceFlags) paths() []string {
	return slices.Concat(s.options.Manifests, s.options.ParamFiles)
}

// readPipes reads the pipes among the flags' paths and more, unless that is done.
func (s *sourceFlags) readPipes(cmd *cobra.Command, more ...string) error {
	if s.options.Pipes != nil {
		return nil
	}
	paths := append(s.paths(), more...)
	if first := slices.IndexFunc(paths, files.IsStdin); first >= 0 && slices.ContainsFunc(paths[first+1:], files.IsStdin) {
		return usagef("standard input can be read only once; pass - once, and a file or <(COMMAND) for the rest")
	}
	s.options.Pipes = files.ReadPipes(paths, cmd.InOrStdin())
	return nil
}

// read reads everything once.
func (s *sourceFlags) read(cmd *cobra.Command) (source.Result, error) {
	if err := s.readPipes(cmd); err != nil {
		return source.Result{}, err
	}
	api, err := s.connect(cmd)
	if err != nil {
		return source.Result{}, err
	}
	loader := source.NewLoader(s.options)
	in := source.Inputs{Files: loader.Read(nil), Offers: s.offers}
	if api != nil {
		in.Cluster = &source.Cluster{}
		if in.Cluster.Objects, err = api.ListManifests(cmd.Context()); err != nil {
			return source.Result{}, err
		}
		if in.Cluster.Namespaces, err = api.ListNamespaces(cmd.Context()); err != nil {
			return source.Result{}, err
		}
	}
	loaded, err := loader.Load(cmd.Context(), in)
	loaded.HeldBack = append(loaded.HeldBack, loaded.Unread()...)
	return loaded, err
}

// load is read, and prints the findings that did not fail it.
func (s *sourceFlags) load(cmd *cobra.Command) (source.Result, error) {
	loaded, err := s.read(cmd)
	if err == nil {
		cmd.PrintErr(report.NewFindings(loaded, nil, manifest.Findings{}).Lines())
	}
	return loaded, err
}

// with returns the same flags with more manifests.
func (s *sourceFlags) with(manifests []string) *sourceFlags {
	more := *s
	more.options.Manifests = slices.Concat(s.options.Manifests, manifests)
	return &more
}
