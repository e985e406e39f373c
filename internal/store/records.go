package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// The JSON of these types is part of the format of both stores and the backup.
// They repeat some of the API's types, so that a change there can't change it.

// An Instance is one dependency: this consumer uses that plan.
type Instance struct {
	// Namespace is the base URL's, or on / the one in the request's context.
	Namespace  string             `json:"namespace,omitempty"`
	Name       string             `json:"name,omitempty"` // the platform's instance_name
	App        string             `json:"app"`
	Plan       string             `json:"plan"`
	Parameters InstanceParameters `json:"parameters,omitzero"`
	// Platform is what the provision's caller said it is, such as "kubernetes".
	Platform string `json:"platform,omitempty"`
	// Owner names the Dependency in Namespace that the instance stands for. No
	// OSB caller may change such an instance, or its binding.
	Owner    string `json:"owner,omitempty"`
	OwnerUID string `json:"ownerUID,omitempty"`
	// Made is set by a broker that forgets deleted namespaces.
	Made Made `json:"made,omitzero"`

	// Pending marks a bundle that has never yet had all that it requires.
	Pending bool `json:"pending,omitempty"`
	// WaitingSince is set while a pending bundle's wait is one that can time out.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	// Failure says what a pending bundle still lacked when its wait timed out.
	Failure string `json:"failure,omitempty"`
}

// Made tells an instance from those of another namespace of the same name.
type Made struct {
	At           time.Time `json:"at"`
	NamespaceUID string    `json:"namespaceUID,omitempty"` // if the broker knew it
}

// InstanceParameters say whose dependency an instance is, and what a bundle holds.
type InstanceParameters struct {
	Consumer string `json:"consumer,omitempty"`
	// An empty list differs from none.
	Dependencies         []string `json:"dependencies,omitzero"`
	OptionalDependencies []string `json:"optionalDependencies,omitzero"`
}

// A Binding is one consumer's copy of an instance's credentials.
type Binding struct {
	Parameters  BindingParameters `json:"parameters,omitzero"`
	Predecessor string            `json:"predecessor,omitempty"` // the binding that it was rotated from
	Delivered   Delivery          `json:"delivered"`             // what the consumer was last given
	// Underway is what a Dependency's Secret is given while not all its pods have it.
	Underway *Delivery `json:"underway,omitempty"`
	// Dropped lists the apps that the Secret has lost since all pods last had its values.
	Dropped []string `json:"dropped,omitempty"`
}

// Latest returns the credentials that were handed out last, arrived or not.
func (b *Binding) Latest() Delivery {
	if b.Underway != nil {
		return *b.Underway
	}
	return b.Delivered
}

// BindingParameters shape the credentials.
type BindingParameters struct {
	MountPath string            `json:"mountPath,omitempty"`
	Route     string            `json:"route,omitempty"`
	Format    string            `json:"format,omitempty"`
	Keys      map[string]string `json:"keys,omitempty"`
}

// Equal takes no keys and an empty map for the same.
func (p BindingParameters) Equal(other BindingParameters) bool {
	return p.MountPath == other.MountPath && p.Route == other.Route && p.Format == other.Format && maps.Equal(p.Keys, other.Keys)
}

// A Delivery is credentials, and the addresses in them.
type Delivery struct {
	Credentials json.RawMessage `json:"credentials"`
	Endpoints   []Address       `json:"endpoints,omitempty"`
	// Apps has an entry for each app, or with keys each plan, in them, sorted. It is nil, and not
	// empty, in a binding from before format 3 that has not been upgraded yet.
	Apps []Given `json:"apps,omitzero"`
	// Digest takes the place of the rest in a store or a backup, if they are shared.
	// What a Store returns never has one.
	Digest string `json:"sha256,omitempty"`
}

// Given says which of the apps of a name a consumer was given.
type Given struct {
	App  string `json:"app"`
	Plan string `json:"plan,omitempty"` // empty in a bundle without keys
	Side Side   `json:"side"`
	Peer string `json:"peer,omitempty"` // that a remote app was imported from
	// Guessed marks a binding from before format 3 whose address no app had at the upgrade.
	Guessed bool `json:"guessed,omitempty"`
}

// A Side is where an app runs, as its consumer sees it.
type Side string

// The sides.
const (
	Local   Side = "local"
	Remote  Side = "remote"
	Private Side = "private" // an app of the consumer's own namespace
)

// Same is Equal, and also compares the Apps. A local and a remote app may have one address.
func (d Delivery) Same(other Delivery) bool {
	return d.Equal(other) && slices.Equal(d.Apps, other.Apps)
}

// Equal compares the credentials, from which the addresses follow.
func (d Delivery) Equal(other Delivery) bool { return bytes.Equal(d.Credentials, other.Credentials) }

// A Fingerprint stands in for credentials, which may carry a large CA.
type Fingerprint [sha256.Size]byte

// Fingerprint is the same for Deliveries that are Equal.
func (d Delivery) Fingerprint() Fingerprint { return sha256.Sum256(d.Credentials) }

// An Address is a host and its ports.
type Address struct {
	Host  string   `json:"host"`
	Ports []string `json:"ports"`
}
