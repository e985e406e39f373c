package cluster

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const (
	retry          = 500 * time.Millisecond
	requestTimeout = 5 * time.Second
	listPage       = 100
)

// newInformer makes one that asks again at a steady pace while the API server is
// away. Left to itself, it would back off to a minute, and a change to a policy
// must not wait that long after the server is back.
func (c *Cluster) newInformer(api toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	gvk, _ := apiutil.GVKForObject(example, c.types) // the cache has just done the same
	return c.informerOf(kindOf(gvk), api, example, resync, indexers)
}

func (c *Cluster) informerOf(k *Kind, api toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	from := toolscache.ToListerWatcherWithContext(api)
	if k.isCompacted() {
		from = c.asJSON[k]
	}
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// With a resource version, the API server would send all objects at once.
			options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", listPage
			list, err := persist(ctx, c, k.Kind, func() (runtime.Object, error) { return from.ListWithContext(ctx, options) })
			if apierrors.IsResourceExpired(err) {
				// On that error the informer would ask for an unpaged list, and take our first page for all of it.
				return nil, errors.New("the list expired before its last page; starting again")
			}
			if err != nil {
				return nil, err
			}
			if options.Continue == "" {
				c.shares.reset(k)
			}
			list = k.view(list)
			return list, c.admitList(k, list)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				options.ResourceVersion = "" // the latest, which after a restore is below the last one seen
			}
			wasAway := false
			w, err := persist(ctx, c, k.Kind, func() (_ watch.Interface, err error) {
				defer func() { wasAway = wasAway || err != nil && !apierrors.IsTooManyRequests(err) }()
				if err := checkRevision(ctx, from, options.ResourceVersion); err != nil {
					return nil, err
				}
				w, err := from.WatchWithContext(ctx, options)
				if options.SendInitialEvents != nil && apierrors.IsInternalError(err) {
					err = apierrors.NewBadRequest(err.Error()) // its etcd may be too old to stream a list, so ask for a plain one
				}
				return w, err
			})
			if err != nil {
				return nil, err
			}
			if options.SendInitialEvents != nil {
				c.shares.reset(k)
			} else if wasAway {
				// etcd may have been restored, and have passed our revision again since.
				w.Stop()
				return nil, apierrors.NewResourceExpired("the API server was away")
			}
			return c.admitWatch(k, w), nil
		},
	}, example, resync, indexers)
}

// checkRevision has the informer list again if etcd is behind the version that a watch is
// to resume from. The API server would take that watch, and send nothing until it got there.
func checkRevision(ctx context.Context, from toolscache.ListerWithContext, seen string) error {
	if seen == "" {
		return nil
	}
	list, err := from.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	latest, _ := meta.NewAccessor().ResourceVersion(list) // every list has one
	if order, err := resourceversion.CompareResourceVersion(latest, seen); err == nil && order < 0 {
		return apierrors.NewResourceExpired("etcd has gone back from revision " + seen + " to " + latest)
	}
	return nil
}

// persist repeats a request until it is answered, and logs each cause of failure once.
func persist[T any](ctx context.Context, c *Cluster, kind string, request func() (T, error)) (answer T, err error) {
	logged := ""
	stopped := wait.PollUntilContextCancel(ctx, retry, true, func(ctx context.Context) (bool, error) {
		if answer, err = request(); !mayPass(err) || ctx.Err() != nil {
			return true, nil //nolint:nilerr // persist returns err
		}
		cause := err
		if failed, ok := errors.AsType[*url.Error](err); ok {
			cause = failed.Err // the URL differs each time
		}
		if cause.Error() != logged {
			logged = cause.Error()
			c.Log.WarnContext(ctx, "the cluster cannot be read; trying again", "kind", kind, "error", err)
		}
		return false, nil
	})
	if stopped != nil || ctx.Err() != nil {
		return answer, ctx.Err()
	}
	if logged != "" && err == nil {
		c.Log.InfoContext(ctx, "the cluster can be read again", "kind", kind)
	}
	return answer, err
}

// mayPass tells an outage or a missing right from an answer that the informer
// must act on, such as a resource version that is too old.
func mayPass(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return err != nil
	}
	switch code := status.Status().Code; code {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests:
		return true
	default:
		return code >= http.StatusInternalServerError && !apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
	}
}
