package credentials

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/cli/report"
)

var notInVariable = regexp.MustCompile(`\W`)

// MaxVariable is about the longest value with which Linux starts a program.
const MaxVariable = 127 << 10

// WriteEnv writes a line such as `export RBAC_URI='…'` for each key, or nothing if
// it fails. The prefix keeps one dependency's variables apart from another's, and
// from the shell's own. With no prefix, each key is a variable as it is written. It unsets each optional key that files lacks, which an
// earlier call may have set.
func WriteEnv(w io.Writer, prefix string, files map[string]string, optional ...string) error {
	var script strings.Builder
	keys := map[string]string{}
	variable := func(key string) string {
		switch {
		case prefix != "":
			return Variable(prefix + "_" + key)
		case key == "ca.crt":
			return Variable(key)
		}
		return key
	}
	for _, key := range slices.Sorted(maps.Keys(files)) {
		name := variable(key)
		if !strings.EqualFold(name, Variable(name)) {
			return fmt.Errorf("the key %q can't be a shell's variable; rename it, or pass --env-prefix", key)
		}
		if other, taken := keys[name]; taken {
			return fmt.Errorf("the keys %q and %q would both be the variable %s", other, key, name)
		}
		if strings.ContainsRune(files[key], 0) {
			return fmt.Errorf("the value of %q has a NUL byte, which no variable can hold", key)
		}
		keys[name] = key
		fmt.Fprintf(&script, "export %s=%s\n", name, report.ShellQuote(files[key]))
	}
	for _, key := range optional {
		if name := variable(key); prefix != "" && keys[name] == "" {
			fmt.Fprintf(&script, "unset %s\n", name)
		}
	}
	_, err := io.WriteString(w, script.String())
	return err
}

// Variable makes a variable's name of some text.
func Variable(s string) string {
	name := strings.ToUpper(notInVariable.ReplaceAllString(s, "_"))
	if '0' <= name[0] && name[0] <= '9' {
		return "_" + name
	}
	return name
}
