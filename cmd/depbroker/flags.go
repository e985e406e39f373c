package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/depbroker/depbroker/internal/names"
)

// readEnvironment gives each flag that the command line left out the value of
// DEPBROKER_<FLAG>. Changed stays false, and so tells the two apart.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "DEPBROKER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if text := os.Getenv(name); text != "" && !flag.Changed {
			if failure := setFromText(flag.Value, text); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
			}
		}
	})
	return err
}

// setFromText reads a repeatable flag's values as CSV.
func setFromText(value pflag.Value, text string) error {
	list, repeatable := value.(pflag.SliceValue)
	if !repeatable {
		return value.Set(text)
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = -1, true, true
	lines, err := reader.ReadAll()
	if err != nil {
		return err
	}
	return list.Replace(slices.DeleteFunc(slices.Concat(lines...), func(s string) bool { return s == "" }))
}

// describeFlagError names the flag that was probably meant. It drops pflag's
// echo of the argument, which for -pSECRET would be a password.
func describeFlagError(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	name := "--" + unknown.GetSpecifiedName()
	typed := name
	if shorthands := unknown.GetSpecifiedShortnames(); shorthands != "" {
		name = name[1:]
		typed, _, _ = strings.Cut("--"+shorthands, "=")
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
	return fmt.Errorf("unknown flag %s%s", name, names.Hint(typed, known))
}

// checked is a string flag that refuses a wrong value as it is set, from the
// command line and the environment alike.
type checked struct {
	value *string
	kind  string // shown in help
	check func(string) error
}

func (c checked) String() string { return *c.value }
func (c checked) Type() string   { return c.kind }

func (c checked) Set(s string) error {
	*c.value = s
	return c.check(s)
}

// must makes a check that refuses, with rule, what is not valid.
func must(valid func(string) bool, rule string) func(string) error {
	return func(s string) error {
		if !valid(s) {
			return errors.New(rule)
		}
		return nil
	}
}

// label is a flag for the name of a namespace or an app.
func label(value *string) checked {
	return checked{value, "name", must(names.IsLabel, names.LabelRule)}
}

func namespaceFlag(cmd *cobra.Command, namespace *string, usage string) {
	cmd.Flags().VarP(label(namespace), "namespace", "n", usage)
}

func listenFlag(cmd *cobra.Command, address *string) {
	cmd.Flags().Var(checked{address, "host:port", func(s string) error {
		_, _, err := net.SplitHostPort(s)
		return err
	}}, "listen", "address to listen on; port 0 takes any free one")
}

// choice is a flag that takes one of formats.
func choice(value *string, formats ...string) checked {
	known := func(s string) bool { return slices.Contains(formats, s) }
	return checked{value, "format", must(known, "use one of "+strings.Join(formats, ", "))}
}

// outputFlag adds -o, which takes one of formats and starts as fallback.
func outputFlag(cmd *cobra.Command, fallback string, formats ...string) *string {
	cmd.Flags().VarP(choice(&fallback, formats...), "output", "o", "one of "+strings.Join(formats, ", "))
	return &fallback
}

// noArgs doesn't repeat what it refuses, which may be a stray password.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes flags, but no arguments", cmd.Name())
	}
	return nil
}

// oneArg asks for one valid argument, and says what it is to be.
func oneArg(what string, valid func(string) bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || !valid(args[0]) {
			return fmt.Errorf("%s takes one argument, %s", cmd.Name(), what)
		}
		return nil
	}
}

// planArg reads a command's one argument, APP[/PLAN].
func planArg(app, plan *string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, APP or APP/PLAN", cmd.Name())
		}
		var hasPlan bool
		*app, *plan, hasPlan = strings.Cut(args[0], "/")
		if *app == "" || hasPlan && *plan == "" || strings.Contains(*plan, "/") {
			return fmt.Errorf("%q is neither APP nor APP/PLAN", args[0])
		}
		return nil
	}
}
