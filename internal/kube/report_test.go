package kube

import (
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/source"
)

func TestReportsFitTheAPIServersLimits(t *testing.T) {
	var outcome source.Outcome
	for range 1000 {
		outcome.Errors.Addf(catalog.Origin{}, "spec", "x%s", strings.Repeat("é", 2000))
	}
	v := &version{kind: kinds[0], Meta: source.Meta{Kind: "App", Name: strings.Repeat("a.", 126) + "a"}}
	if message := readiness(v, outcome).Message; len(message) > 32768 || !utf8.ValidString(message) || !strings.Contains(message, "and 980 more errors") {
		t.Errorf("the condition has %d bytes, and ends in %q", len(message), message[len(message)-100:])
	}
	event := warning(v, "Rejected", errorLines(outcome)[0])
	if faults := validation.IsDNS1123Subdomain(event.Name); faults != nil || len(event.Note) > 1024 {
		t.Errorf("the Event has a note of %d bytes, and its name the faults %v", len(event.Note), faults)
	}
}
