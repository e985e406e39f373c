package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Origin says where an app or a policy was declared. Any field may be empty.
type Origin struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Object string `json:"object,omitempty"` // kind and name, such as "ClowdApp rbac"
}

// String gives "file:line: Kind name".
func (o Origin) String() string {
	place := o.File
	if place != "" && o.Line > 0 {
		place += ":" + strconv.Itoa(o.Line)
	}
	return joinPresent(place, o.Object)
}

// Kind gives the kind of the Object, such as "ClowdApp".
func (o Origin) Kind() string {
	kind, _, _ := strings.Cut(o.Object, " ")
	return kind
}

// A Problem is one error or warning about a declaration.
type Problem struct {
	Origin
	Field   string `json:"field,omitempty"` // as in a manifest, such as "spec.deployments[0].name"
	Message string `json:"message"`         // what is wrong, and what to do
	// Other is the declaration that this one conflicts with, if any. Message
	// names it, so show Message only to those who may know of Other.
	Other Origin `json:"-"`
	// Code and Subject are for programs, which must not read Message.
	Code    Code   `json:"-"`
	Subject string `json:"-"`
}

// A Code tells apart the problems that a program acts on. All others have none.
type Code int

// The codes. The Subject of each is the name, or the pattern, of the apps that it is about.
const (
	NoApps            Code = iota + 1 // the catalog lists nothing but the bundle
	UnknownDependency                 // an app requires one that does not exist
	UnmatchedEntry                    // a policy's entry names something that no app has
)

// String gives "file:line: Kind name: field: message".
func (p Problem) String() string {
	return joinPresent(p.Origin.String(), p.Field, p.Message)
}

// Problems is an error that reports every problem found, one to a line.
type Problems []Problem

// Addf appends a problem with a formatted message.
func (ps *Problems) Addf(origin Origin, field, format string, args ...any) {
	*ps = append(*ps, Problem{Origin: origin, Field: field, Message: fmt.Sprintf(format, args...)})
}

// conflict is app's problem with other, which the message may name.
func conflict(app, other *App, field, format string, args ...any) Problem {
	return Problem{Origin: app.Origin, Other: other.Origin, Field: field, Message: fmt.Sprintf(format, args...)}
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

func joinPresent(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}
