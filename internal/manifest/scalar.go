package manifest

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// shapeOf gives the kind of node that a Go value is read from, and that in words.
func shapeOf(kind reflect.Kind) (_ yaml.Kind, words string) {
	switch kind {
	case reflect.Struct, reflect.Map:
		return yaml.MappingNode, "a mapping, such as {key: value}"
	case reflect.Slice:
		return yaml.SequenceNode, "a list, such as [a, b]"
	case reflect.Bool:
		return yaml.ScalarNode, "true or false"
	case reflect.String:
		return yaml.ScalarNode, "text"
	default:
		return yaml.ScalarNode, "a port from 1 to 65535"
	}
}

func describeNode(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return fmt.Sprintf("%.100q", n.Value)
	}
}

func isQuoted(n *yaml.Node) bool { return n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 }

// setScalar sets a bool or a port, and reports whether n holds one.
func setScalar(n *yaml.Node, out reflect.Value) bool {
	if out.Kind() == reflect.Bool {
		value, ok := parseBool(n.Value)
		out.SetBool(value)
		return ok
	}
	port, ok := parsePort(n.Value)
	out.SetInt(port)
	return ok && (port != 0 || out.Type() != reflect.TypeFor[v1.Port]())
}

// parseBool takes YAML 1.1's words, as Kubernetes does.
func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

// parsePort refuses a leading zero: Kubernetes reads 0443 as octal, and people don't.
func parsePort(text string) (port int64, ok bool) {
	if len(text) > 1 && text[0] == '0' && text[1] != 'x' && text[1] != 'o' {
		return 0, false
	}
	number, err := strconv.ParseFloat(text, 64)
	if whole, wholeErr := strconv.ParseInt(text, 0, 64); wholeErr == nil {
		number, err = float64(whole), nil
	}
	if err != nil || number != math.Trunc(number) || number < 0 || number > math.MaxUint16 {
		return 0, false
	}
	return int64(number), true
}
