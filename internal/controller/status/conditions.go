package status

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/source"
)

// maxErrors lines of controller.MaxNote bytes fit in a condition's message.
const maxErrors = 20

// conditionsOf puts the outcome of an App, a CatalogPolicy or a Peer into words.
func conditionsOf(outcome source.Outcome, ca bindings.CA) []metav1.Condition {
	conditions := []metav1.Condition{readiness(outcome)}
	if ca.PEM == "" && needsCA(outcome.App) {
		conditions = append(conditions, metav1.Condition{
			Type: v1.ConditionCAMissing, Status: metav1.ConditionTrue, Reason: "NoClusterCA", ObservedGeneration: outcome.Generation,
			Message: "The app has a TLS port and the broker has no CA, so bindings with mountPath or format servicebinding are refused. " +
				"Ask the platform team to set the chart's value clusterCA.configMap, or --ca-file.",
		})
	}
	return conditions
}

func readiness(outcome source.Outcome) metav1.Condition {
	ready := metav1.Condition{Type: v1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Accepted", ObservedGeneration: outcome.Generation}
	failed := func(consequence string) {
		ready.Status, ready.Reason = metav1.ConditionFalse, reason(outcome)
		ready.Message = strings.Join(append(errorLines(outcome), consequence), "\n")
	}
	policy := outcome.Kind == manifest.PolicyKind
	switch {
	case outcome.State == source.LastGood:
		failed("The last good version stays in service.")
	case outcome.State != source.Current && policy:
		failed("Until this is fixed, the broker answers 503 to every namespace that the policy might apply to.")
	case outcome.State != source.Current && outcome.Kind == manifest.PeerKind:
		failed("Nothing is exported or imported by this object.")
	case outcome.State != source.Current:
		failed("The app is in no catalog.")
	case policy:
		ready.Message = "The policy is in force."
	case outcome.Kind == manifest.PeerKind:
		ready.Message = "The Peer is in force."
	case outcome.App != nil && outcome.App.HasOnlyH2C():
		ready.Reason, ready.Message = "NoPlan", "The app can be bound only through dependency-bundle. It "+catalog.OnlyH2C+"."
	case outcome.NotAPublisher:
		ready.Reason = "NotAPublisher"
		ready.Message = fmt.Sprintf("Only its own namespace can see the app, because %s is not among the broker's --publishers (the chart's value publishers).", outcome.Namespace)
	default:
		ready.Message = "The app is in service."
	}
	return ready
}

func needsCA(app *catalog.App) bool {
	return app != nil && app.HasEndpoint(func(e catalog.Endpoint) bool { return e.TLS && e.InCluster() })
}

// reason is for an outcome with errors.
func reason(outcome source.Outcome) string {
	if outcome.State == source.LastGood {
		return "ChangeRejected"
	}
	return "Rejected"
}

// errorLines leave out the object's name, because they are shown on it.
func errorLines(outcome source.Outcome) (lines []string) {
	for _, p := range outcome.Errors {
		p.Origin = catalog.Origin{}
		lines = append(lines, controller.Clip(p.String(), controller.MaxNote))
	}
	lines = humanize.Some(lines, maxErrors)
	if len(lines) > maxErrors {
		lines[maxErrors] += " errors"
	}
	return lines
}
