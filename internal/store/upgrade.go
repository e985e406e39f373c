package store

import (
	"encoding/json"
	"strings"
)

// SidesUnrecorded names the note that a store has until each
// binding from before format 3 has been given its Delivery.Apps.
const SidesUnrecorded = string(Upgrades) + "sides"

// UpgradeNotes gives the notes of a store or a backup in format 1 or 2 as format 3 has them.
func UpgradeNotes(old RawNotes) RawNotes {
	notes := RawNotes{SidesUnrecorded: json.RawMessage("true")}
	for name, text := range old {
		if rest, found := strings.CutPrefix(name, "Peer "); found {
			notes[string(Peers)+rest] = text
		} else if rest, found := strings.CutPrefix(name, "Namespace "); found {
			notes[string(Namespaces)+rest] = text
		} else {
			notes[string(Manifests)+name] = text
		}
	}
	return notes
}
