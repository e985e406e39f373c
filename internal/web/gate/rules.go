package gate

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"unique"

	"github.com/go-jose/go-jose/v4"
	lru "github.com/hashicorp/golang-lru/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/names"
)

// maxKeySets is far more than the issuers that one broker has.
const maxKeySets = 256

// rules are what the informer keeps in place of an app's ConfigMap. They never change.
type rules struct {
	metav1.ObjectMeta // enough of the ConfigMap's for the informer

	// serial differs for each ConfigMap that is read, so a verdict is remembered only
	// for the app and the version of its rules that gave it. It starts at 1.
	serial       uint64
	appNamespace string
	audience     string
	issuers      []issuer
}

type issuer struct {
	name      string
	keys      *jose.JSONWebKeySet
	admitsAll bool
	// namespaces has a comma on each side of each name. One string takes half the memory
	// of a slice, costs the garbage collector nothing, and is shared by apps with equal lists.
	namespaces unique.Handle[string]
}

func (i issuer) admits(namespace string) bool {
	return i.admitsAll || names.IsLabel(namespace) && strings.Contains(i.namespaces.Value(), ","+namespace+",")
}

// A parser makes rules of ConfigMaps.
type parser struct {
	log     *slog.Logger
	serials atomic.Uint64
	keySets *lru.Cache[string, *jose.JSONWebKeySet] // by their text, since most apps have the same
}

func newParser(log *slog.Logger) *parser {
	keySets, _ := lru.New[string, *jose.JSONWebKeySet](maxKeySets) // it refuses only a size below 1
	return &parser{log: log, keySets: keySets}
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
		keys, err := p.parseKeys(i.Keys)
		if err != nil {
			return rules{}, fmt.Errorf("the keys of the issuer %.200q: %w", i.Name, err)
		}
		r.issuers = append(r.issuers, issuer{
			name: i.Name, keys: keys, admitsAll: i.AdmitsAll(), namespaces: unique.Make("," + strings.Join(i.Namespaces, ",") + ","),
		})
	}
	return r, nil
}

func (p *parser) parseKeys(text string) (*jose.JSONWebKeySet, error) {
	if keys, known := p.keySets.Get(text); known {
		return keys, nil
	}
	public, err := callers.PublicKeys([]byte(text))
	if err != nil {
		return nil, err
	}
	keys := &jose.JSONWebKeySet{}
	if err := json.Unmarshal([]byte(public), keys); err != nil {
		return nil, err
	}
	p.keySets.Add(text, keys)
	return keys, nil
}
