package store

import (
	"encoding/json"
	"strings"

	"github.com/depbroker/depbroker/internal/manifest"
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
			notes[string(Manifests)+name] = keepWhatWasRead(text)
		}
	}
	return notes
}

// keepWhatWasRead replaces the whole files or object in a note's last good version with
// their manifest.Extract. Any other note, also a damaged one, stays as it is.
func keepWhatWasRead(text json.RawMessage) json.RawMessage {
	var note struct {
		Good *struct {
			Object string            `json:"object,omitempty"`
			Place  string            `json:"place,omitempty"`
			Files  []byte            `json:"files,omitempty"`
			Params map[string]string `json:"params,omitempty"`
		} `json:"good,omitempty"`
		Holds json.RawMessage `json:"holds,omitempty"`
	}
	if json.Unmarshal(text, &note) != nil || note.Good == nil {
		return text
	}
	if good, kept := note.Good, (&manifest.Archive{}); good.Object != "" {
		good.Object = manifest.ExtractObject(good.Object)
	} else if err := manifest.Unzip(good.Files, func(name string, data []byte) {
		set := manifest.Set{Extract: &manifest.Extract{}}
		set.Read(name, data, good.Params)
		kept.Add(name, set.Extract)
	}); err == nil {
		good.Files = kept.Close()
		good.Params = kept.Params
	} else {
		note.Good = nil // no load could use it
	}
	text, _ = json.Marshal(note) // it came as JSON
	return text
}
