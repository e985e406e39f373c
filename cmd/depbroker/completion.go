package main

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/depbroker/depbroker/bindings"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Long: `Print the script that makes a shell complete depbroker's commands, flags, formats
and file names. Bash also needs the package bash-completion.`,
		Example: `  depbroker completion bash > ~/.local/share/bash-completion/completions/depbroker
  depbroker completion zsh > "${fpath[1]}/_depbroker"
  depbroker completion fish > ~/.config/fish/completions/depbroker.fish
  depbroker completion powershell | Out-String | Invoke-Expression`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return errors.New("completion takes one argument: bash, zsh, fish or powershell")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return root.GenPowerShellCompletionWithDesc(out)
			}
		},
	}
}

var formatsInHelp = regexp.MustCompile(`^one of ([a-z-]+(?:, [a-z-]+)*)`)

// completeFlags offers for each flag what its help says that it takes, so that a
// new flag needs nothing more.
func completeFlags(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		var complete cobra.CompletionFunc
		takes, usage := pflag.UnquoteUsage(flag)
		switch formats := formatsInHelp.FindStringSubmatch(usage); {
		case formats != nil:
			complete = cobra.FixedCompletions(strings.Split(formats[1], ", "), cobra.ShellCompDirectiveNoFileComp)
		case flag.Name == "format":
			complete = cobra.FixedCompletions([]string{string(bindings.FormatV2), string(bindings.FormatServiceBinding)}, cobra.ShellCompDirectiveNoFileComp)
		case takes == "file", takes == "path":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
		case takes == "folder":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		default:
			return
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // fails only if the flag has its own
	})
	for _, sub := range cmd.Commands() {
		completeFlags(sub)
	}
}
