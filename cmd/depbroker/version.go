package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by make dist. Other builds have the tag or commit that Go stamps.
var version string

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: `  depbroker version`,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var stamped string
			if build, ok := debug.ReadBuildInfo(); ok {
				stamped = build.Main.Version
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "depbroker %s %s %s/%s\n", cmp.Or(version, stamped, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
