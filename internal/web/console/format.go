package console

import (
	"html/template"
	"net/url"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/query"
)

var functions = template.FuncMap{
	"appURL":       appURL,
	"count":        count,
	"number":       number,
	"shape":        shape,
	"kindOf":       query.KindOf,
	"sideOf":       query.SideOf,
	"prose":        prose,
	"steps":        func() []query.Step { return query.Steps },
	"tones":        func() []tone { return tones },
	"list":         func(items ...string) []string { return items },
	"since":        func(t time.Time) string { return duration.HumanDuration(max(0, time.Since(t))) },
	"clipNames":    clip[string],
	"clipProblems": clip[catalog.Problem],
	"isBundle":     func(app string) bool { return app == catalog.BundleName },
}

func appURL(name string) string { return root + "/apps/" + url.PathEscape(name) }

var english = message.NewPrinter(language.English)

// number groups the digits of a count.
func number(n int) string { return english.Sprint(n) }

// count gives "1 app" or "1,000 apps".
func count(n int, noun string) string { return number(n) + " " + humanize.Plural(n, noun) }

// shorten keeps both ends of a text, since names often differ only in their last part.
func shorten(text string, limit int) string {
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	tail := limit / 3
	return string(runes[:limit-tail-1]) + "…" + string(runes[len(runes)-tail:])
}

// prose sets as code what a message for a terminal has in backquotes.
func prose(text string) template.HTML {
	parts := strings.Split(template.HTMLEscapeString(text), "`")
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "<code>" + parts[i] + "</code>"
	}
	return template.HTML(strings.Join(parts, ""))
}
