package serving

import (
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/callers"
)

// A Board is where the leader's controllers leave what they have seen of each app, for
// one another. It is apart from the snapshot, so that a change of health reloads nothing.
type Board struct {
	// Fronts has what the controller of routes has seen, for each app whose routes it keeps.
	Fronts Posts[types.NamespacedName, Front]
	// GateRules has those that the gate has been given, by the app's name.
	GateRules Posts[string, callers.Allowed]
	// Lasting has each app's Health, once a change to it has lasted.
	Lasting Posts[App, Health]
}

// A Front is the way to an app through its gateway.
type Front struct {
	Health
	// UsesGate says that the gate's rules decide who may call, and not Allowed.
	UsesGate bool
	Allowed  callers.Allowed
}

// An App names one as a binding records it.
type App struct {
	Name string
	// Remote and Private say which of that name it is. Private is the namespace of a private copy.
	Remote  bool
	Private string
}

// Posts are values by key. The zero Posts are ready.
type Posts[K comparable, V any] struct {
	// Changed is told the key of each value that is posted anew, or removed.
	Changed broadcast.Topic[K]
	values  sync.Map
}

// Get returns what was last posted.
func (p *Posts[K, V]) Get(key K) (V, bool) {
	stored, _ := p.values.Load(key)
	value, found := stored.(V)
	return value, found
}

// Post replaces a value.
func (p *Posts[K, V]) Post(key K, value V) {
	if old, found := p.values.Swap(key, value); !found || !reflect.DeepEqual(old, value) {
		p.Changed.Publish(key)
	}
}

// Remove deletes a value, if there is one.
func (p *Posts[K, V]) Remove(key K) {
	if _, found := p.values.LoadAndDelete(key); found {
		p.Changed.Publish(key)
	}
}

// Clear is for the start of a term as the leader.
func (b *Board) Clear() {
	b.Fronts.values.Clear()
	b.GateRules.values.Clear()
	b.Lasting.values.Clear()
}
