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

func shapeOf(kind reflect.Kind) yaml.Kind {
	switch kind {
	case reflect.Struct, reflect.Map:
		return yaml.MappingNode
	case reflect.Slice:
		return yaml.SequenceNode
	default:
		return yaml.ScalarNode
	}
}

func describeType(kind reflect.Kind) string {
	switch kind {
	case reflect.Struct, reflect.Map:
		return "a mapping, such as {key: value}"
	case reflect.Slice:
		return "a list, such as [a, b]"
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text"
	default:
		return "a port from 1 to 65535"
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

// setScalar sets a bool or a port, or says what is wrong.
func setScalar(n *yaml.Node, out reflect.Value) (fault string) {
	var ok bool
	if out.Kind() == reflect.Bool {
		var value bool
		value, ok = parseBool(n.Value)
		out.SetBool(value)
	} else {
		var port int64
		port, ok = parsePort(n.Value)
		ok = ok && (port != 0 || out.Type() != reflect.TypeFor[v1.Port]())
		out.SetInt(port)
	}
	switch {
	case !ok:
		return fmt.Sprintf("must be %s, not %s", describeType(out.Kind()), describeNode(n))
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return fmt.Sprintf("must be %s, not the text %q; remove the quotes", describeType(out.Kind()), n.Value)
	}
	return ""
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
