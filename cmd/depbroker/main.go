// Depbroker is an Open Service Broker for the dependencies between apps.
//
// This package holds the commands and their flags, one file to a command. What
// they do is in the packages that they call.
//
// Some old roots in CA bundles have negative serial numbers.
//
//go:debug x509negativeserial=1
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/catalog"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	os.Exit(run())
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "depbroker",
		Short: "An Open Service Broker for the dependencies between apps",
		Long: `depbroker is an Open Service Broker for the dependencies between apps. An app
asks for another by name, and gets the address that is right for it today.

Every flag can also come from the environment: --data-dir from DEPBROKER_DATA_DIR.`,
		Example: `  depbroker serve --example
  depbroker bind rbac`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl depbroker"}
	}
	root.SetFlagErrorFunc(describeFlagError)
	addGroup(root, "For app teams", catalogCommand(), explainCommand(), runCommand(), bindCommand(), unbindCommand(), probeCommand())
	addGroup(root, "For platform operators", adoptCommand(), serveCommand(), gateCommand(), credentialsCommand(), revokeCommand(),
		consoleCommand(), dependentsCommand(), graphCommand(), staleCommand(), movesCommand(), renderCommand(), backupCommand(), restoreCommand())
	addGroup(root, "For CI", validateCommand(), diffCommand())
	addGroup(root, "For everyone", completionCommand(), versionCommand())
	root.SetHelpCommandGroupID("For everyone")
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeFlags(root)
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = knownCommand // left alone, cobra exits 0 for an unknown one
	}
	return root
}

// addGroup adds commands that --help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func run() int {
	root := rootCommand()
	understood := false // all that fails before a command runs is wrong usage
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := readEnvironment(cmd.Flags())
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case !understood || errors.As(err, new(usageError)):
		root.PrintErrf("depbroker: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case errors.As(err, new(catalog.Problems)):
		root.PrintErrln(err) // each line starts with its file, as editors expect
		return exitFailure
	default:
		root.PrintErrln("depbroker:", err)
		return exitFailure
	}
}

func knownCommand(cmd *cobra.Command, args []string) error {
	_, _, err := cmd.Root().Find(args)
	return err
}

// A usageError is a mistake in the command line that only the command can see.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error {
	return usageError(fmt.Sprintf(format, args...))
}

func logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
}
