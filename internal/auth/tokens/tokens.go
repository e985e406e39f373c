// Package tokens asks the API server which namespace a ServiceAccount's token
// belongs to. Anyone can send the broker a token, so it spares the API server
// by refusing what the cluster didn't sign, remembering answers and bounding its questions.
package tokens

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/names"
)

// Audience keeps a token that was meant for another service from working here,
// and ours from working there.
const Audience = "depbroker"

// MaxBytes is the length of the longest token that is read.
const MaxBytes = 16 << 10

const accountPrefix = "system:serviceaccount:"

const (
	answerLifetime = 10 * time.Second // how long a revoked token may still work
	maxAnswers     = 4096
	maxInFlight    = 8
	maxPerSecond   = 100
	reviewTimeout  = 10 * time.Second // including the wait for a turn
)

// A Reviewer checks tokens. It is safe for concurrent use.
type Reviewer struct {
	api  authentication.TokenReviewInterface
	keys *clusterKeys
	// Accepted and refused tokens have a cache each, so that a flood of bad tokens
	// cannot evict the good ones.
	good, bad *cache.LRUExpireCache
	shared    singleflight.Group
	turns     *semaphore.Weighted
	operators map[string]string // users, by their ServiceAccount's user name
}

// NewReviewer contacts nothing.
func NewReviewer(config *rest.Config, log *slog.Logger) (*Reviewer, error) {
	config = rest.CopyConfig(config)
	config.RateLimiter, config.QPS, config.Burst = nil, maxPerSecond, maxPerSecond
	client, err := authentication.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	keys := &clusterKeys{log: log, get: func(ctx context.Context) ([]byte, error) {
		return client.RESTClient().Get().AbsPath(keysPath).SetHeader("Accept", "*/*").DoRaw(ctx)
	}}
	keys.own = func() string {
		text, _ := os.ReadFile(config.BearerTokenFile) // a kubeconfig may have none
		return cmp.Or(strings.TrimSpace(string(text)), config.BearerToken)
	}
	keys.last.Store(&keyList{})
	return &Reviewer{
		api: client.TokenReviews(), keys: keys, turns: semaphore.NewWeighted(maxInFlight),
		good: cache.NewLRUExpireCache(maxAnswers), bad: cache.NewLRUExpireCache(maxAnswers),
	}, nil
}

// AccountOf names the ServiceAccount that stands for the admin or the viewer of the broker behind a Service.
func AccountOf(service, user string) string { return service + "-" + strings.TrimPrefix(user, "_") }

// AdmitOperators has Review give auth.Admin and auth.Viewer for those two accounts. Call it before the first.
func (r *Reviewer) AdmitOperators(namespace, service string) {
	r.operators = map[string]string{}
	for _, user := range []string{auth.Admin, auth.Viewer} {
		r.operators[accountPrefix+namespace+":"+AccountOf(service, user)] = user
	}
}

// Review returns the namespace of the token's ServiceAccount, "" for any other
// token, and an error when the API server gives no answer.
func (r *Reviewer) Review(ctx context.Context, token string) (namespace string, err error) {
	if len(token) > MaxBytes {
		return "", nil
	}
	hash := sha256.Sum256([]byte(token))
	key := string(hash[:])
	if namespace, found := r.recall(key); found {
		return namespace, nil
	}
	if foreign, err := r.keys.ruleOut(ctx, token); foreign || err != nil {
		return "", err
	}
	results := r.shared.DoChan(key, func() (any, error) {
		// Others may be waiting for this review when its first caller hangs up.
		return r.recallOrAsk(context.WithoutCancel(ctx), key, token)
	})
	select {
	case result := <-results:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (r *Reviewer) recall(key string) (string, bool) {
	for _, answers := range []*cache.LRUExpireCache{r.good, r.bad} {
		if namespace, found := answers.Get(key); found {
			return namespace.(string), true
		}
	}
	return "", false
}

func (r *Reviewer) recallOrAsk(ctx context.Context, key, token string) (string, error) {
	if namespace, found := r.recall(key); found {
		return namespace, nil // another caller's review has just ended
	}
	namespace, err := r.ask(ctx, token)
	if err != nil {
		// An API server's refusal may quote the request.
		return "", fmt.Errorf("TokenReview: %s", strings.ReplaceAll(err.Error(), token, "[token]"))
	}
	answers := r.good
	if namespace == "" {
		answers = r.bad
	}
	answers.Add(key, namespace, answerLifetime)
	return namespace, nil
}

func (r *Reviewer) ask(ctx context.Context, token string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return "", fmt.Errorf("too many are under way: %w", err)
	}
	defer r.turns.Release(1)

	review, err := r.api.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{Audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	namespace := namespaceOf(review.Status)
	if namespace == "" {
		return "", nil
	}
	return cmp.Or(r.operators[review.Status.User.Username], namespace), nil
}

func namespaceOf(status authenticationv1.TokenReviewStatus) string {
	// An authenticator that knows nothing of audiences accepts any, and lists none.
	if !status.Authenticated || !slices.Contains(status.Audiences, Audience) {
		return ""
	}
	account, isAccount := strings.CutPrefix(status.User.Username, accountPrefix)
	namespace, name, _ := strings.Cut(account, ":")
	if !isAccount || !names.IsLabel(namespace) || name == "" || strings.Contains(name, ":") {
		return ""
	}
	return namespace
}
