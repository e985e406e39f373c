package main

import (
	"errors"
	"strings"

	"github.com/depbroker/depbroker/bindings"
)

// keysFlag gathers each NAME=TEMPLATE. pflag's own maps would split a template at its commas.
type keysFlag struct{ keys *bindings.Keys }

func (keysFlag) Type() string   { return "NAME=TEMPLATE" }
func (keysFlag) String() string { return "" }

func (f keysFlag) Set(text string) error {
	name, template, found := strings.Cut(text, "=")
	if _, repeated := (*f.keys)[name]; repeated || !found {
		return errors.New("write NAME=TEMPLATE, once for each name")
	}
	if *f.keys == nil {
		*f.keys = bindings.Keys{}
	}
	(*f.keys)[name] = template
	return nil
}
