package credentials

import (
	"maps"
	"runtime"
	"slices"
	"strings"
)

// Environment returns the inherited environment with some variables set. An empty value
// unsets one. It removes the password, with which the user's command could change any
// binding of the namespace.
func Environment(inherited []string, variables map[string]string) []string {
	env := slices.DeleteFunc(slices.Clone(inherited), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name) // it ignores case
		}
		_, ours := variables[name]
		return ours || name == "DEPBROKER_PASSWORD"
	})
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if value := variables[name]; value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
