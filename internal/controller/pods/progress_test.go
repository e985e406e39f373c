package pods

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
)

// at is so many seconds after a Secret changed.
func at(seconds int) time.Time { return time.Unix(1_800_000_000+int64(seconds), 0) }

func TestWhatAPodWaitsFor(t *testing.T) {
	stamp := controller.Stamp{Hash: "new", ChangedAt: at(0), Revision: 2}
	mounted, fixed := Use{Use: cluster.Use{Mounted: true, Volume: true}, Stamp: stamp}, Use{Use: cluster.Use{Fixed: true}, Stamp: stamp}
	restarted, first := mounted, mounted
	restarted.Restart, first.Restart, first.Revision = true, true, 1
	anew, optional, slow, volume, foreign := first, first, fixed, fixed, mounted
	anew.WrittenAt, optional.WrittenAt, optional.Optional = at(0), at(0), true
	slow.WrittenAt, volume.Volume, foreign.Foreign = at(10), true, true
	hash, pod := HashOf([]Use{mounted}), []string{"web"}

	for name, c := range map[string]struct {
		use          Use
		created, now int
		mark         Mark
		notReady     bool
		owner        string

		step     Step
		due      time.Duration
		progress Progress
	}{
		"a Secret's first values":     {use: first, created: -9},
		"a Secret made anew":          {use: anew, created: -99, owner: "StatefulSet", progress: Progress{Rolling: pod}},
		"optional, in its second":     {use: optional, created: -9, owner: "StatefulSet", progress: Progress{Rolling: pod}},
		"optional, started later":     {use: optional, created: -8, owner: "StatefulSet"},
		"started during a slow write": {use: slow, created: 1, now: 99, progress: Progress{Stuck: pod}},
		"environment, started later":  {use: fixed, created: -5, now: 99},
		"its volume is older":         {use: volume, created: -5, now: 99, progress: Progress{Stuck: pod}},
		"another broker's Secret":     {use: foreign, created: -9, progress: Progress{Refreshing: pod}},
		"made anew by release 0.2.0":  {use: first, created: -99, owner: "StatefulSet", step: First, progress: Progress{Refreshing: pod}},
		"no Deployment's ReplicaSet":  {use: restarted, created: -9, owner: "ReplicaSet", step: First, progress: Progress{Refreshing: pod}},
		"refreshed a moment ago":      {use: mounted, created: -9, now: 4, mark: Mark{Hash: hash, Step: First, At: at(4), Refreshed: at(3)}, step: Second, due: 2 * time.Second, progress: Progress{Refreshing: pod}},
		"started after the change":    {use: mounted, created: 1, now: 2},
		"started in its second":       {use: mounted, step: First, progress: Progress{Refreshing: pod}},
		"the clock is behind":         {use: mounted, created: -9, now: -3, step: First, due: 3 * time.Second, progress: Progress{Refreshing: pod}},
		"marked once":                 {use: mounted, created: -9, now: 2, mark: Mark{Hash: hash, Step: First, At: at(1)}, step: Second, due: time.Second, progress: Progress{Refreshing: pod}},
		"marked twice, just now":      {use: mounted, created: -9, now: 4, mark: Mark{Hash: hash, Step: Second, At: at(3)}, progress: Progress{Refreshing: pod, Next: 2 * time.Second}},
		"marked twice":                {use: mounted, created: -9, now: 6, mark: Mark{Hash: hash, Step: Second, At: at(3)}},
		"marked twice, not Ready":     {use: mounted, created: -9, now: 6, mark: Mark{Hash: hash, Step: Second, At: at(3)}, notReady: true, progress: Progress{Refreshing: pod}},
		"the old values are back":     {use: mounted, created: -9, now: 1, mark: Mark{Hash: hash, Step: Second, At: at(-5)}, step: First, progress: Progress{Refreshing: pod}},
		"another Secret changed":      {use: mounted, created: -9, now: 9, mark: Mark{Hash: hash, Step: First, At: at(9), Refreshed: at(3)}, step: Second, due: 2 * time.Second},
		"environment":                 {use: fixed, created: -9, now: 99, progress: Progress{Stuck: pod}},
		"to be rolled":                {use: restarted, created: -9, owner: "StatefulSet", progress: Progress{Rolling: pod}},
		"made by the roll":            {use: restarted, owner: "StatefulSet", mark: Mark{Hash: hash, Step: Roll, At: at(2)}},
		"no workload to roll":         {use: restarted, created: -9, step: First, progress: Progress{Refreshing: pod}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", CreationTimestamp: metav1.NewTime(at(c.created))}}
			p.Status.StartTime = &p.CreationTimestamp
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at(c.created + 9))}}}}
			if c.mark.Step != "" {
				metav1.SetMetaDataAnnotation(&p.ObjectMeta, controller.HashAnnotation, c.mark.String())
			}
			if !c.notReady {
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at(c.created + 9))}}
			}
			if c.owner != "" {
				p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: c.owner, Controller: new(true)}}
			}
			if next, due := nextMark(p, []Use{c.use}, at(c.now)); next.Step != c.step || due != c.due {
				t.Errorf("the next step is %q in %s, want %q in %s", next.Step, due, c.step, c.due)
			}
			var got Progress
			got.add(p, c.use, at(c.now))
			c.progress.Running = 1
			if diff := cmp.Diff(c.progress, got); diff != "" {
				t.Errorf("progress (-want +got):\n%s", diff)
			}
		})
	}
}
