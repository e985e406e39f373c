//go:build durability && unix

package crash

import (
	"math/rand/v2"
	"net/http"
	"slices"
)

type verb string

const (
	provision     verb = "provision"
	update        verb = "update"
	bind          verb = "bind"
	unbind        verb = "unbind"
	deprovision   verb = "deprovision"
	fetchInstance verb = "fetch instance"
	fetchBinding  verb = "fetch binding"
)

var (
	writes  = []verb{provision, update, bind, unbind, deprovision}
	fetches = []verb{fetchInstance, fetchBinding}
)

const bindingsEach = 2

// An operation is one request. Each verb reads only the fields that it needs.
type operation struct {
	Verb     verb
	Instance string
	Binding  int
	Plan     string
	Value    string // an instance's consumer, or the folder of a binding's mountPath
}

func pick[T any](from []T) T { return from[rand.N(len(from))] }

func randomOperation(verbs []verb, instance, value string) operation {
	return operation{Verb: pick(verbs), Instance: instance, Binding: rand.N(bindingsEach), Plan: pick(plans), Value: value}
}

func (o operation) isWrite() bool { return slices.Contains(writes, o.Verb) }

// An answer is what a reply says about the store.
type answer struct {
	Status                         int
	Plan, Consumer, MountPath, URI string
}

// A state is one instance with its bindings. The zero value is no instance.
type state struct {
	Plan, Consumer string
	MountPaths     [bindingsEach]string // "" where there is no binding
}

// apply is the sequential model: the API's rules, with none of the broker's code.
func (s state) apply(o operation) (state, answer) {
	if s == (state{}) {
		return applyToNothing(o)
	}
	status, mountPath := http.StatusOK, &s.MountPaths[o.Binding]
	switch o.Verb {
	case provision:
		if o.Plan != s.Plan || o.Value != s.Consumer {
			status = http.StatusConflict
		}
	case update:
		s.Plan, s.Consumer = o.Plan, o.Value
	case deprovision:
		s = state{}
	case bind:
		return s.bind(o)
	case unbind:
		if *mountPath == "" {
			status = http.StatusGone
		}
		*mountPath = ""
	case fetchInstance:
		return s, answer{Status: status, Plan: s.Plan, Consumer: s.Consumer}
	case fetchBinding:
		if *mountPath != "" {
			return s, answer{Status: status, MountPath: *mountPath, URI: uriOf(s.Plan)}
		}
		status = http.StatusNotFound
	}
	return s, answer{Status: status}
}

func applyToNothing(o operation) (state, answer) {
	switch o.Verb {
	case provision:
		return state{Plan: o.Plan, Consumer: o.Value}, answer{Status: http.StatusCreated}
	case update, bind:
		return state{}, answer{Status: http.StatusBadRequest}
	case unbind, deprovision:
		return state{}, answer{Status: http.StatusGone}
	default:
		return state{}, answer{Status: http.StatusNotFound}
	}
}

func (s state) bind(o operation) (state, answer) {
	switch existing, wanted := s.MountPaths[o.Binding], "/"+o.Value; {
	case existing == "" && o.Plan != s.Plan:
		return s, answer{Status: http.StatusBadRequest}
	case existing == "":
		s.MountPaths[o.Binding] = wanted
		return s, answer{Status: http.StatusCreated, URI: uriOf(s.Plan)}
	case existing == wanted && o.Plan == s.Plan:
		return s, answer{Status: http.StatusOK, URI: uriOf(s.Plan)}
	default:
		return s, answer{Status: http.StatusConflict}
	}
}

// readAll returns the fetches that show all of an instance's state.
func readAll(instance string) []operation {
	all := []operation{{Verb: fetchInstance, Instance: instance}}
	for binding := range bindingsEach {
		all = append(all, operation{Verb: fetchBinding, Instance: instance, Binding: binding})
	}
	return all
}
