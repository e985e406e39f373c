package pods

import (
	"fmt"
	"time"

	"github.com/depbroker/depbroker/internal/controller"
)

// A Mark is the value of controller.HashAnnotation on a pod or a pod's template. It records
// the last step, so that a new leader carries on where the last one stopped.
type Mark struct {
	Hash string // of all the Secrets that the pod uses
	Step Step
	At   time.Time
	// Refreshed is when the pod had the Second step of an earlier change.
	Refreshed time.Time
	// Remote is how many remote apps the Secrets had at a Roll.
	Remote int
}

// A Step is what a Mark was written for.
type Step string

// The steps.
const (
	// Any change to a pod makes the kubelet refresh its files now, not in a minute.
	First Step = "refresh-1"
	// The kubelet's own cache may have been behind at the first.
	Second Step = "refresh-2"
	Roll   Step = "roll"
)

const markLayout = "%s %s %d %d"

// MarkIn gives the zero Mark for annotations that have none.
func MarkIn(annotations map[string]string) (m Mark) {
	var at, refreshed int64
	// A mark with no remote app, or from an earlier release, has only four fields.
	if n, _ := fmt.Sscanf(annotations[controller.HashAnnotation], markLayout+" %d", &m.Hash, &m.Step, &at, &refreshed, &m.Remote); n < 4 {
		return Mark{}
	}
	m.At, m.Refreshed = time.UnixMilli(at), time.UnixMilli(refreshed)
	return m
}

func (m Mark) String() string {
	text := fmt.Sprintf(markLayout, m.Hash, m.Step, m.At.UnixMilli(), max(m.Refreshed.UnixMilli(), 0))
	if m.Remote > 0 {
		text += fmt.Sprint(" ", m.Remote)
	}
	return text
}
