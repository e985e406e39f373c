package addresses

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// InContainer returns the addresses in a container's literal variables, command and arguments.
// It fills in each $(VAR) that stands for a short literal value, or for the pod's namespace.
func InContainer(namespace string, c *corev1.Container) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		known := map[string]string{}
		lookUp := func(name string) string { return known[name] }
		for _, variable := range c.Env {
			value := Expand(variable.Value, lookUp).Text
			for address := range Find(namespace, variable.Name, value) {
				if !yield(address) {
					return
				}
			}
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
				value = namespace
			}
			known[variable.Name] = value
		}
		// The arguments are one text, since a flag and its value are often two of them.
		Find(namespace, "", Expand(strings.Join(slices.Concat(c.Command, c.Args), " "), lookUp).Text)(yield)
	}
}
