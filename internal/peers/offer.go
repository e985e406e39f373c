package peers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/serving"
)

// The limits on what one broker takes from another.
const (
	MaxBytes    = 8 << 20 // of a reply, or of a list of dependents
	maxApps     = 20_000
	maxAppBytes = 64 << 10
	maxParts    = 256 // an app's deployments and routes, together
)

// An appList is the body of a Reply. --manifests reads it too.
type appList struct {
	metav1.TypeMeta
	Items []json.RawMessage `json:"items"`
	// Health is left out by brokers before 0.3.0, which also ignore it.
	Health map[string]serving.Export `json:"health,omitempty"`
}

var listType = metav1.TypeMeta{APIVersion: v1.APIVersion, Kind: "AppList"}

// An Offer is a peer's good reply. Its JSON is part of the store's format.
type Offer struct {
	// ETag changes only with the Apps.
	ETag string `json:"etag"`
	// Exports is kept in a note of its own.
	Exports Exports `json:"-"`
	// Apps has each one's manifest, in JSON, by name. The reader has yet to judge them.
	Apps map[string]string `json:"apps"`
}

// ErrTooLarge is for a body over MaxBytes.
var ErrTooLarge = fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20)

// fromPeer turns off the check for repeated names. It would keep every name of an
// object in memory, and a million of them fit in MaxBytes.
var fromPeer = jsontext.AllowDuplicateNames(true)

func readAll(body io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(body, MaxBytes+1))
	if len(text) > MaxBytes {
		return nil, ErrTooLarge
	}
	return text, err
}

// ReadOffer takes a reply whole or not at all. Only one that says that it is a list
// of apps can withdraw any, so a proxy's "{}" does not.
func ReadOffer(body io.Reader) (*Offer, error) {
	text, err := readAll(body)
	if err != nil {
		return nil, err
	}
	var list struct {
		metav1.TypeMeta
		Items  jsontext.Value            `json:"items"`
		Health map[string]jsontext.Value `json:"health"`
	}
	if jsonv2.Unmarshal(text, &list, fromPeer) != nil || list.TypeMeta != listType {
		return nil, errors.New("it is not an AppList in JSON")
	}
	offer := &Offer{ETag: digest(list.Items), Apps: map[string]string{}, Exports: Exports{digest(text), map[string]serving.Export{}}}
	if err := eachItem(list.Items, maxApps, offer.add); err != nil {
		return nil, err
	}
	for app := range offer.Apps {
		var e serving.Export
		if text := list.Health[app]; text != nil && jsonv2.Unmarshal(text, &e, fromPeer) != nil {
			return nil, fmt.Errorf("the health of %s can't be read", app)
		} else if text != nil {
			offer.Exports.Apps[app] = e.Checked()
		}
	}
	return offer, nil
}

func (o *Offer) add(item jsontext.Value) error {
	if len(item) > maxAppBytes {
		return fmt.Errorf("it is over the limit of %d KiB for an app", maxAppBytes>>10)
	}
	var app v1.App
	switch err := jsonv2.Unmarshal(item, &app, fromPeer); {
	case err != nil || app.APIVersion != v1.APIVersion || app.Kind != "App":
		return errors.New("it is not an App")
	case !names.IsLabel(app.Name):
		return fmt.Errorf("%.100q is not an app's name", app.Name)
	case o.Apps[app.Name] != "":
		return fmt.Errorf("the name %s is repeated", app.Name)
	}
	text, err := json.Marshal(allowed(app))
	o.Apps[app.Name] = string(text)
	return err
}

// allowed keeps the fields that a peer may set. Any that a later release adds are dropped.
func allowed(app v1.App) v1.App {
	kept := v1.App{
		TypeMeta: app.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: app.Name, Labels: app.Labels},
		Spec: v1.AppSpec{Description: app.Spec.Description, Scope: app.Spec.Scope, Free: app.Spec.Free, Remote: &v1.Remote{}},
	}
	if r := app.Spec.Routing; r != nil && len(app.Spec.Deployments)+len(r.Routes)+len(r.PublicRoutes) <= maxParts {
		r.EnforceAtGateway = false
		kept.Spec.Deployments, kept.Spec.Routing = app.Spec.Deployments, r
	}
	return kept
}

// ErrNoAddress is for an offered app without routing, which is how one over a limit arrives.
var ErrNoAddress = fmt.Errorf("has no address; an exported app may have at most %d KiB, and %d deployments and routes", maxAppBytes>>10, maxParts)
