package main

import (
	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/examples"
	"github.com/depbroker/depbroker/internal/inspect"
	"github.com/depbroker/depbroker/internal/source"
)

// sourceFlags say where the catalog comes from.
type sourceFlags struct {
	options source.Options
	example bool
	caPath  string
}

func addSourceFlags(cmd *cobra.Command) *sourceFlags {
	s, flags := &sourceFlags{}, cmd.Flags()
	flags.StringArrayVar(&s.options.Manifests, "manifests", nil, "read the file or folder at `path` (repeatable)")
	flags.StringArrayVar(&s.options.Exclude, "exclude", nil, "skip files and folders that match `glob` (repeatable)")
	flags.BoolVar(&s.example, "example", false, "read the example platform that is built in")
	flags.StringVar(&s.options.Environment, "environment", "", "`name` of the Clowder environment to serve")
	flags.Var(label(&s.options.DefaultNamespace), "default-namespace", "namespace of objects that name none")
	flags.StringArrayVar(&s.options.Params, "param", nil, "set a Template's parameter, as `NAME=value` (repeatable)")
	flags.StringArrayVar(&s.options.ParamFiles, "param-file", nil, "read Template parameters from `file` (repeatable)")
	flags.StringVar(&s.caPath, "ca-path", bindings.DefaultCAPath, "`path` at which consumers find the cluster's CA")
	flags.StringVar(&s.options.Seed, "id-seed", catalog.DefaultSeed, "`text` that sets this broker's ids apart from another's")
	return s
}

func (s *sourceFlags) loader() (*source.Loader, error) {
	if s.example {
		s.options.Example = examples.Manifests
	} else if len(s.options.Manifests) == 0 {
		return nil, usagef("nothing to read; pass --manifests PATH, or --example")
	}
	if err := s.options.Validate(); err != nil {
		return nil, usagef("%v", err)
	}
	return source.NewLoader(s.options), nil
}

// load reads the manifests once, and logs what a broker would.
func (s *sourceFlags) load(cmd *cobra.Command) (source.Result, error) {
	loader, err := s.loader()
	if err != nil {
		return source.Result{}, err
	}
	loaded, err := loader.Load()
	if err == nil {
		inspect.Log(logger(cmd), loaded)
	}
	return loaded, err
}
