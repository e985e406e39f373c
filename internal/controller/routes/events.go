package routes

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/internal/controller"
)

type event struct {
	owner        types.UID
	reason, note string
}

// sentEvents says when each Event about one app was sent.
type sentEvents map[event]time.Time

// warn tells an owner whose status is not ours what its conditions would be, unless all is well.
func (a *applier) warn(o owner, conditions []metav1.Condition, before, now sentEvents) {
	for _, c := range conditions {
		if c.Reason == reasonApplied || c.Status == metav1.ConditionUnknown { // its errors have Events of their own
			continue
		}
		e := event{o.GetUID(), c.Reason, controller.Clip(c.Message, controller.MaxNote)}
		if now[e] = before[e]; time.Since(now[e]) >= controller.RepeatEvents {
			now[e] = time.Now()
			a.Warn(o.Object, e.reason, "ApplyRoutes", e.note)
		}
	}
}
