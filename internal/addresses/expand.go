package addresses

import (
	"regexp"
	"strings"
)

// An Expansion is a text with each $(VAR) filled in, as Kubernetes does for a container.
type Expansion struct {
	Text       string
	References []Reference
}

// A Reference is one $(VAR). With no Variable, it is the $$ that stands for a dollar sign.
type Reference struct {
	Variable     string
	Written, Now Span // in the text as it was, and in Text
}

var reference = regexp.MustCompile(`\$\$|\$\([\w.-]+\)`)

// unknown stands for a value that is not known. It is no host, and keeps the word around it whole.
const unknown = "$_"

// maxReferences bounds how much longer a text can get.
const maxReferences = 1000

// Expand takes a value that is empty, or too long to be a part of an address, for unknown.
func Expand(text string, valueOf func(variable string) string) (e Expansion) {
	if !strings.Contains(text, "$") {
		return Expansion{Text: text}
	}
	var now strings.Builder
	done := 0
	for _, at := range reference.FindAllStringIndex(text, maxReferences) {
		r, value := Reference{Written: Span{at[0], at[1]}}, "$"
		if r.Variable = strings.Trim(r.Written.In(text), "$()"); r.Variable != "" {
			if value = valueOf(r.Variable); value == "" || len(value) > maxHost {
				value = unknown
			}
		}
		now.WriteString(text[done:r.Written.Start])
		r.Now = Span{now.Len(), now.Len() + len(value)}
		now.WriteString(value)
		done, e.References = r.Written.End, append(e.References, r)
	}
	e.Text = now.String() + text[done:]
	return e
}

// Written returns where a part of Text stood before. That is not known if it starts or ends inside a variable's value.
func (e Expansion) Written(s Span) (_ Span, known bool) {
	written := s
	for _, r := range e.References {
		if r.Now.Start < s.Start && s.Start < r.Now.End || r.Now.Start < s.End && s.End < r.Now.End {
			return s, false
		}
		shift := r.Written.End - r.Now.End
		if r.Now.End <= s.Start {
			written.Start = s.Start + shift
		}
		if r.Now.End <= s.End {
			written.End = s.End + shift
		}
	}
	return written, true
}

// From names the variable whose value has all of a part of Text, or is "".
func (e Expansion) From(s Span) string {
	for _, r := range e.References {
		if r.Now.Start <= s.Start && s.End <= r.Now.End {
			return r.Variable
		}
	}
	return ""
}

// consumed matches what Kubernetes reads as one reference, whether or not it knows the name.
var consumed = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// ExpandsAfter reports whether Kubernetes would fill in a $(VAR) that followed a text. Inside
// a shell's $(...) it does not, since it takes all up to the first bracket for one name.
func ExpandsAfter(text string) bool {
	return !strings.Contains(consumed.ReplaceAllString(text, " "), "$(")
}
