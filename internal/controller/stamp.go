package controller

import (
	"path"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
)

// FieldOwner is the broker's field manager on Secrets, pods and workloads. Flux
// would remove an annotation that kubectl's had set, and so roll the pods again.
const FieldOwner = "depbroker"

// HashAnnotation changes with the credentials: on a Secret, on the pods that
// mount it, and on the template of a workload that is rolled.
const HashAnnotation = v1.Group + "/credentials-hash"

// BrokerAnnotation names the one broker that may write a Dependency's Secret.
const BrokerAnnotation = v1.Group + "/broker"

// Identity is the same for all replicas of a broker, and does not depend on its store or key.
func (e *Env) Identity() string { return path.Join(e.Namespace, e.Release) }

// IsAnother reports whether an Identity is another broker's. The empty one is nobody's.
func (e *Env) IsAnother(broker string) bool { return broker != "" && broker != e.Identity() }

// Timestamp formats a time for an annotation or a status.
func Timestamp(t time.Time) string { return t.UTC().Format(timeLayout) }

const (
	changedAnnotation  = v1.Group + "/changed-at"
	revisionAnnotation = v1.Group + "/revision"
	timeLayout         = "2006-01-02T15:04:05.000Z07:00"
)

// A Stamp says which values the broker gave a Secret, and when. It is kept in the
// Secret's annotations, so a new leader knows all that the last one did.
type Stamp struct {
	Hash      string
	ChangedAt time.Time // when the broker sent them; the API server may have taken them much later
	Revision  int64     // 1 for the first values
}

// StampOf reads a Secret's annotations. It gives the zero Stamp if a part is missing.
func StampOf(secret *corev1.Secret) Stamp {
	revision, _ := strconv.ParseInt(secret.Annotations[revisionAnnotation], 10, 64)
	return StampIn(v1.SecretStatus{Hash: secret.Annotations[HashAnnotation], ChangedAt: secret.Annotations[changedAnnotation], Revision: revision})
}

// StampIn reads the copy in a Dependency's status.
func StampIn(status v1.SecretStatus) Stamp {
	changed, err := time.Parse(time.RFC3339, status.ChangedAt)
	if err != nil || status.Hash == "" || status.Revision < 1 {
		return Stamp{}
	}
	return Stamp{status.Hash, changed.UTC(), status.Revision}
}

// Status is the reverse of StampIn.
func (s Stamp) Status(secret string) v1.SecretStatus {
	return v1.SecretStatus{Name: secret, Hash: s.Hash, ChangedAt: Timestamp(s.ChangedAt), Revision: s.Revision}
}

// For returns the Stamp of values with a hash: s itself if they have not changed.
func (s Stamp) For(hash string) Stamp {
	if hash == s.Hash {
		return s
	}
	return Stamp{hash, time.Now().UTC().Truncate(time.Millisecond), s.Revision + 1}
}

// Apply annotates a Secret, and gives it the label by which the cache finds it.
func (s Stamp) Apply(secret *corev1.Secret) {
	metav1.SetMetaDataLabel(&secret.ObjectMeta, cluster.ManagedLabel, "true")
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, HashAnnotation, s.Hash)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, changedAnnotation, Timestamp(s.ChangedAt))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, revisionAnnotation, strconv.FormatInt(s.Revision, 10))
}
