package tokens

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

type status = authenticationv1.TokenReviewStatus

func signedIn(user string, audiences ...string) status {
	return status{Authenticated: true, User: authenticationv1.UserInfo{Username: user}, Audiences: audiences}
}

func newKey(id string) jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err)
	}
	return jose.JSONWebKey{Key: key, KeyID: id}
}

func sign(key jose.JSONWebKey, subject, audience string) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err != nil {
		panic(err)
	}
	token, err := jwt.Signed(signer).Claims(jwt.Claims{Subject: subject, Audience: jwt.Audience{audience}}).Serialize()
	if err != nil {
		panic(err)
	}
	return token
}

var (
	clusterKey = newKey("first")
	good       = sign(clusterKey, "good", "depbroker")
)

// apiServer takes a second to review a token. It accepts those whose subject is "good".
type apiServer struct {
	calls, reads atomic.Int32
	key          atomic.Pointer[jose.JSONWebKey] // nil if it publishes none
}

func (s *apiServer) keys(context.Context) ([]byte, error) {
	s.reads.Add(1)
	if key := s.key.Load(); key != nil {
		return json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	}
	return nil, errors.New("forbidden")
}

func (s *apiServer) Create(ctx context.Context, review *authenticationv1.TokenReview, _ metav1.CreateOptions) (*authenticationv1.TokenReview, error) {
	s.calls.Add(1)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Second):
	}
	switch _, claims := parse(review.Spec.Token); {
	case claims.Subject == "fails":
		return nil, errors.New("cannot review " + review.Spec.Token)
	case claims.Subject == "good" && slices.Equal(review.Spec.Audiences, []string{"depbroker"}):
		review.Status = signedIn("system:serviceaccount:shop:web", "depbroker")
	}
	return review, nil
}

// withReviewer runs a test on a fake clock.
func withReviewer(t *testing.T, test func(*testing.T, *Reviewer, *apiServer)) {
	r, err := NewReviewer(&rest.Config{Host: "https://api.invalid"}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	api := &apiServer{}
	api.key.Store(&clusterKey)
	r.api, r.keys.get = api, api.keys
	synctest.Test(t, func(t *testing.T) { test(t, r, api) })
}

func TestOnlyAServiceAccountForOurAudienceHasANamespace(t *testing.T) {
	unauthenticated := signedIn("system:serviceaccount:shop:web", "depbroker")
	unauthenticated.Authenticated = false
	for _, test := range []struct {
		status status
		want   string
	}{
		{signedIn("system:serviceaccount:shop:web", "other", "depbroker"), "shop"},
		{signedIn("system:serviceaccount:shop:web", "other"), ""},
		{signedIn("system:serviceaccount:shop:web"), ""},
		{signedIn("system:serviceaccount:shop", "depbroker"), ""},
		{signedIn("system:serviceaccount:shop:web:more", "depbroker"), ""},
		{signedIn("system:serviceaccount:_admin:web", "depbroker"), ""},
		{signedIn("shop:web", "depbroker"), ""},
		{unauthenticated, ""},
	} {
		if got := namespaceOf(test.status); got != test.want {
			t.Errorf("%+v: got %q, want %q", test.status, got, test.want)
		}
	}
}

func TestCallerThatJustMissedAReadOfTheKeysWaitsForNoOther(t *testing.T) {
	withReviewer(t, func(t *testing.T, r *Reviewer, api *apiServer) {
		seen, began := r.keys.last.Load(), time.Now()
		for range 2 {
			if err := r.keys.read(t.Context(), seen); err != nil {
				t.Fatal(err)
			}
		}
		if reads, waited := api.reads.Load(), time.Since(began); reads != 1 || waited != 0 {
			t.Errorf("%d reads took %v, want one at once", reads, waited)
		}
	})
}

func TestAnswersAreSharedAndRememberedForAWhile(t *testing.T) {
	for _, test := range []struct {
		name, token, namespace string
		calls                  [3]int32 // after many at once, one soon after, and one later
	}{
		{"good", good, "shop", [3]int32{1, 1, 2}},
		{"bad", sign(clusterKey, "bad", "depbroker"), "", [3]int32{1, 1, 2}},
		{"fails", sign(clusterKey, "fails", "depbroker"), "", [3]int32{1, 2, 3}},
		{"naming no key", sign(jose.JSONWebKey{Key: clusterKey.Key}, "good", "depbroker"), "shop", [3]int32{1, 1, 2}},
		{"no JWT", "good.a.b", "", [3]int32{}},
		{"huge", sign(clusterKey, strings.Repeat("b", MaxBytes), "depbroker"), "", [3]int32{}},
		{"for another audience", sign(clusterKey, "good", "vault"), "", [3]int32{}},
		{"forged", sign(newKey("first"), "good", "depbroker"), "", [3]int32{}},
		{"of another cluster", sign(newKey("other"), "good", "depbroker"), "", [3]int32{}},
	} {
		t.Run(test.name, func(t *testing.T) {
			withReviewer(t, func(t *testing.T, r *Reviewer, api *apiServer) {
				var calls [3]int32
				for i, callers := range []int{50, 1, 1} {
					var all sync.WaitGroup
					for range callers {
						all.Go(func() {
							got, err := r.Review(t.Context(), test.token)
							if got != test.namespace || (err != nil) != (test.name == "fails") || strings.Contains(fmt.Sprint(err), test.token) {
								t.Errorf("got %q, %v", got, err)
							}
						})
					}
					all.Wait()
					calls[i] = api.calls.Load()
					time.Sleep(answerLifetime * 2 / 3)
				}
				if calls != test.calls {
					t.Errorf("calls: got %v, want %v", calls, test.calls)
				}
			})
		})
	}
}

func TestANewKeyWorksAtOnceAmidJunk(t *testing.T) {
	withReviewer(t, func(t *testing.T, r *Reviewer, api *apiServer) {
		var all sync.WaitGroup
		defer all.Wait()
		stranger, next := newKey("other"), newKey("second")
		for i := range 100 {
			all.Go(func() {
				time.Sleep(time.Duration(i) * keysPause / 100)
				if got, err := r.Review(t.Context(), sign(stranger, fmt.Sprint(i), "depbroker")); got != "" || err != nil {
					t.Errorf("junk got %q, %v", got, err)
				}
			})
		}
		synctest.Wait()
		time.Sleep(keysPause / 2)
		api.key.Store(&next)
		got, err := r.Review(t.Context(), sign(next, "good", "depbroker"))
		if got != "shop" || api.calls.Load() != 1 || api.reads.Load() != 2 {
			t.Errorf("got %q, %v after %d reviews and %d reads of the keys", got, err, api.calls.Load(), api.reads.Load())
		}
	})
}

func TestWithoutTheKeysTokensWorkAndJunkDoesNotFloodTheServer(t *testing.T) {
	withReviewer(t, func(t *testing.T, r *Reviewer, api *apiServer) {
		api.key.Store(nil)
		if got, err := r.Review(t.Context(), good); got != "shop" {
			t.Fatalf("got %q, %v", got, err)
		}
		var all sync.WaitGroup
		defer all.Wait()
		for i := range 500 {
			all.Go(func() {
				if got, _ := r.Review(t.Context(), sign(clusterKey, fmt.Sprint(i), "depbroker")); got != "" {
					t.Errorf("junk opens %s", got)
				}
			})
		}
		synctest.Wait()
		if got, err := r.Review(t.Context(), good); got != "shop" || api.calls.Load() != 1+maxInFlight {
			t.Errorf("got %q, %v after %d calls", got, err, api.calls.Load())
		}
	})
}

func TestKeysThatDidNotSignOurOwnTokenRefuseNothing(t *testing.T) {
	withReviewer(t, func(t *testing.T, r *Reviewer, _ *apiServer) {
		unpublished := newKey("unpublished")
		r.keys.own = func() string { return sign(unpublished, accountPrefix+"platform:depbroker", "kubernetes") }
		if got, err := r.Review(t.Context(), sign(unpublished, "good", "depbroker")); got != "shop" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAReviewOutlivesItsFirstCaller(t *testing.T) {
	withReviewer(t, func(t *testing.T, r *Reviewer, api *apiServer) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := r.Review(ctx, good); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first caller got %v", err)
		}
		if got, err := r.Review(t.Context(), good); got != "shop" || api.calls.Load() != 1 {
			t.Errorf("got %q, %v after %d calls", got, err, api.calls.Load())
		}
	})
}
