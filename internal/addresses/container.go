package addresses

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var reference = regexp.MustCompile(`\$\([\w.-]+\)`)

// InContainer returns the addresses in a container's literal variables, command and arguments.
// It fills in each $(VAR) that stands for a short literal value, or for the pod's namespace.
func InContainer(namespace string, c *corev1.Container) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		known := map[string]string{}
		for _, variable := range c.Env {
			value := expand(variable.Value, known)
			for address := range Find(namespace, variable.Name, value) {
				if !yield(address) {
					return
				}
			}
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
				value = namespace
			}
			if len(value) > maxHost { // or variables made of one another could grow without end
				value = ""
			}
			known[variable.Name] = value
		}
		// The arguments are one text, since a flag and its value are often two of them.
		Find(namespace, "", expand(strings.Join(slices.Concat(c.Command, c.Args), " "), known))(yield)
	}
}

// maxReferences bounds how much longer a text can get.
const maxReferences = 1000

func expand(text string, known map[string]string) string {
	if count := strings.Count(text, "$("); count == 0 || count > maxReferences {
		return text
	}
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		if value := known[written[len("$("):len(written)-1]]; value != "" {
			return value
		}
		return written
	})
}
