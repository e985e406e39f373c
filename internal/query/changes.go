package query

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/store"
)

// A Change is one key of some credentials that differs. An empty side is absent.
type Change struct {
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
}

func (c Change) String() string {
	return fmt.Sprintf("%s: %s → %s", c.Key, cmp.Or(c.From, "(none)"), cmp.Or(c.To, "(none)"))
}

// WithToken follows, in a Change, an address whose callers must send a token.
const WithToken = " (authenticated)"

// LosesToken reports whether an address that needed a token now needs none.
func (c Change) LosesToken() bool {
	switchedOff := strings.HasSuffix(c.Key, "authenticated") && c.From == "true" && c.To == "false"
	return switchedOff || strings.HasSuffix(c.From, WithToken) && c.To != "" && !strings.HasSuffix(c.To, WithToken)
}

// Changes says what differs between two bindings, in a line for each key. A
// bundle's file counts as a key for each endpoint.
func Changes(from, to store.Delivery) (changes []Change) {
	before, after := keysOf(from), keysOf(to)
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if before[key] != after[key] && key != cdappconfig.Key {
			changes = append(changes, Change{key, before[key], after[key]})
		}
	}
	if changes == nil && before[cdappconfig.Key] != after[cdappconfig.Key] { // only its V1 part, or its ports
		changes = []Change{{cdappconfig.Key, before[cdappconfig.Key], after[cdappconfig.Key]}}
	}
	return changes
}

func keysOf(b store.Delivery) map[string]string {
	keys := map[string]string{}
	files, _ := bindings.Files(b.Credentials) // none, for a binding that has none
	for key, value := range files {
		if key == cdappconfig.Key {
			addEndpoints(keys, value)
		}
		if key == cdappconfig.Key || strings.Contains(value, "\n") {
			value = fmt.Sprintf("sha256:%.6x", sha256.Sum256([]byte(value)))
		}
		keys[key] = value
	}
	return keys
}

func addEndpoints(keys map[string]string, file string) {
	var config struct {
		Public  cdappconfig.V2 `json:"dependencyEndpoints"`
		Private cdappconfig.V2 `json:"privateDependencyEndpoints"`
	}
	_ = json.Unmarshal([]byte(file), &config) // its digest still tells a change
	for suffix, side := range map[string]cdappconfig.V2{"": config.Public, ".private": config.Private} {
		for app, deployments := range side.Apps {
			for name, e := range deployments {
				if e.Authenticated {
					e.URI += WithToken
				}
				keys[app+"/"+name+suffix] = e.URI
			}
		}
	}
}
