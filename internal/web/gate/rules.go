package gate

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-jose/go-jose/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/internal/callers"
)

// rules are what the informer keeps in place of an app's ConfigMap. They never change.
type rules struct {
	metav1.ObjectMeta // enough of the ConfigMap's for the informer

	// serial differs for each ConfigMap that is read, so a verdict is remembered only
	// for the app and the version of its rules that gave it.
	serial       uint64
	appNamespace string
	audience     string
	issuers      []issuer
}

type issuer struct {
	callers.Issuer // without the text of its keys

	keys *jose.JSONWebKeySet
	list *[]string // keeps Namespaces in the parser's pool
}

// A parser makes rules of ConfigMaps. Most apps have the same keys, and many the
// same namespaces, so it keeps one copy of each.
type parser struct {
	log     *slog.Logger
	serials atomic.Uint64
	keySets pool[jose.JSONWebKeySet]
	lists   pool[[]string]
}

// transform never fails, since the informer would then keep the app's older rules.
func (p *parser) transform(object any) (any, error) {
	from, ok := object.(*corev1.ConfigMap)
	if !ok {
		return object, nil // the informer may pass an object a second time
	}
	r, err := p.parse(from)
	if err != nil {
		p.log.Error("an app's rules cannot be read, so all its callers are refused", "configmap", from.Name, "error", err)
	}
	r.ObjectMeta = metav1.ObjectMeta{Namespace: from.Namespace, Name: from.Name, ResourceVersion: from.ResourceVersion}
	r.serial = p.serials.Add(1)
	return &r, nil
}

func (p *parser) parse(from *corev1.ConfigMap) (rules, error) {
	read, err := callers.ReadRules(from)
	if err != nil {
		return rules{}, err
	}
	r := rules{appNamespace: read.Namespace, audience: callers.Audience(read.App)}
	for _, i := range read.Issuers {
		if i.Keys == "" {
			continue // the broker has yet to fetch them
		}
		keys := &jose.JSONWebKeySet{}
		public, err := callers.PublicKeys([]byte(i.Keys))
		if err == nil {
			err = json.Unmarshal([]byte(public), keys)
		}
		if err != nil {
			return rules{}, fmt.Errorf("the keys of the issuer %.200q: %w", i.Name, err)
		}
		namespaces := i.Namespaces
		slices.Sort(namespaces)
		list := p.lists.share(strings.Join(namespaces, "\x00"), &namespaces)
		r.issuers = append(r.issuers, issuer{
			Issuer: callers.Issuer{Name: i.Name, Namespaces: *list}, keys: p.keySets.share(public, keys), list: list,
		})
	}
	return r, nil
}
