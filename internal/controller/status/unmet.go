package status

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/source"
)

// dependenciesMissing returns a condition if an exported app lacks some of its own
// dependencies here. It doesn't say whether one is hidden or absent.
func dependenciesMissing(s *lifecycle.Rules, outcome source.Outcome) []metav1.Condition {
	unmet := source.UnmetOf(outcome.App, s.Catalog, s.Policies, s.Peers)
	if unmet == nil {
		return nil
	}
	var listed []string
	reason := "OptionalNotInCatalog"
	for _, u := range unmet {
		if u.Optional {
			u.App += " (optional)"
		} else {
			reason = v1.ReasonNotInCatalog
		}
		listed = append(listed, u.App)
	}
	const most = 10 // they fit in an Event's note

	return []metav1.Condition{{
		Type: v1.ConditionDependenciesMissing, Status: metav1.ConditionTrue, Reason: reason, ObservedGeneration: outcome.Generation,
		Message: "The app is exported, and this namespace's catalog lacks its dependencies: " + humanize.List(listed, most) + ". Ask the platform team to import or grant them.",
	}}
}
