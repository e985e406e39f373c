package peers

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/depbroker/depbroker/internal/names"
)

// MaxDependents is the most that one peer may report.
const MaxDependents = 40_000

// A Dependent is a consumer that an importer serves from the exporter. Its JSON is
// what the one sends the other, and part of the store's format.
type Dependent struct {
	App       string `json:"app"`
	Namespace string `json:"namespace,omitempty"`
	Consumer  string `json:"consumer,omitempty"`
	Plan      string `json:"plan,omitempty"` // empty in a bundle
	Optional  bool   `json:"optional,omitempty"`
	Bindings  int    `json:"bindings"`
	// Holds is as the importer sees it, so "remote" is the exporter's app.
	Holds string `json:"holds"`
	// Denied says that its namespace's catalog no longer allows the app. It still holds the
	// address, but the gateway is not to admit it.
	Denied bool `json:"denied,omitempty"`
}

// Dependents is the body of a report.
type Dependents struct {
	Items []Dependent `json:"items"`
}

// ReadDependents takes a report whole or not at all.
func ReadDependents(body io.Reader) (all []Dependent, _ error) {
	text, err := readAll(body)
	if err != nil {
		return nil, err
	}
	var list struct {
		Items jsontext.Value `json:"items"`
	}
	if jsonv2.Unmarshal(text, &list, fromPeer) != nil {
		return nil, errors.New("it is not an object in JSON")
	}
	err = eachItem(list.Items, MaxDependents, func(item jsontext.Value) error {
		var d Dependent
		if jsonv2.Unmarshal(item, &d, fromPeer) != nil || !d.valid() {
			return errors.New("it needs an app, a count of bindings and what they hold, and its names must be DNS labels")
		}
		all = append(all, d)
		return nil
	})
	return all, err
}

func (d Dependent) valid() bool {
	isBad := func(name string) bool { return name != "" && !names.IsLabel(name) }
	return names.IsLabel(d.App) && !slices.ContainsFunc([]string{d.Namespace, d.Consumer, strings.Replace(d.Plan, ".", "-", 1)}, isBad) &&
		d.Bindings >= 0 && d.Bindings < 1<<31 && slices.Contains([]string{"local", "remote", "private", "mixed", "none"}, d.Holds)
}

// eachItem reads a list one item at a time, since millions of empty ones fit in MaxBytes.
func eachItem(list jsontext.Value, most int, use func(jsontext.Value) error) error {
	items := jsontext.NewDecoder(bytes.NewBuffer(list), fromPeer)
	if start, _ := items.ReadToken(); start.Kind() != '[' {
		return errors.New("it has no list of items")
	}
	for i := 0; items.PeekKind() != ']'; i++ {
		if i == most {
			return fmt.Errorf("it is over the limit of %d items", most)
		}
		item, _ := items.ReadValue() // the list has been parsed once
		if err := use(item); err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return nil
}
