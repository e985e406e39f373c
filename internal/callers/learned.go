package callers

import (
	"encoding/base64"
	"time"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// LearnedAnnotation is on the object that has an app's rules. It holds what those took
// from the store, so that a store which is lost, or put back, can't undo them.
const LearnedAnnotation = v1.Group + "/learned"

// maxLearnedBytes stays under the 256 KiB that an object's annotations may have.
const maxLearnedBytes = 200 << 10

// Learned is what the broker has learned of each Peer's callers, by a digest of the Peer's name.
type Learned map[string]Lesson

// A Lesson is an issuer's fetched keys, and the namespaces that its peer has reported for one app.
type Lesson struct {
	Keys       Keys      `json:"keys,omitzero"`
	Namespaces []string  `json:"namespaces,omitempty"`
	Reported   time.Time `json:"reported,omitzero"`
}

// Keys are an issuer's last good ones, from its jwksURI. Their JSON is part of the store's format.
type Keys struct {
	Issuer string `json:"issuer"`
	URL    string `json:"url"`
	// Set is empty if no fetch has worked.
	Set string `json:"set,omitempty"`
	// Fetched is when this leader first got them.
	Fetched time.Time `json:"fetched,omitzero"`
}

// Annotations gives l for an object. A list that is too long for that is left out.
func (l Learned) Annotations() map[string]string {
	text := base64.StdEncoding.EncodeToString(pack(l))
	if len(text) > maxLearnedBytes {
		return nil
	}
	return map[string]string{LearnedAnnotation: text}
}

// LearnedIn is the reverse of Annotations. It gives nil for what it can't read.
func LearnedIn(annotations map[string]string) (l Learned) {
	packed, err := base64.StdEncoding.DecodeString(annotations[LearnedAnnotation])
	if err != nil || unpack(packed, &l) != nil {
		return nil
	}
	return l
}
