package query

import (
	"context"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// State says how a binding is out of date.
type State string

// The states.
const (
	Stale State = "stale" // today's credentials differ from those last delivered
	Gone  State = "gone"  // there are none today
)

// An Outdated is a stale or gone binding.
type Outdated struct {
	Who
	BindingID string   `json:"binding_id"`
	App       string   `json:"app"`
	Plan      string   `json:"plan"`
	State     State    `json:"state"`
	Changes   []Change `json:"changes,omitempty"`  // still to be delivered
	Reason    string   `json:"reason,omitempty"`   // why one is gone
	Underway  bool     `json:"underway,omitempty"` // a Dependency's Secret has values that some pod lacks
	Remedy    string   `json:"remedy"`
}

// Outdated lists the stale and the gone bindings.
func (p Platform) Outdated(ctx context.Context, paging Paging) (Page[Outdated], error) {
	return list(paging, func(from position, add func(position, Outdated) bool) error {
		return p.each(ctx, store.Position{Key: from.Key, Binding: from.Item}, func(r store.Record, view filters.View) bool {
			for _, b := range r.Bindings {
				if o, found := p.outdated(view, r, b); found && !add(position{r.Key, b.ID}, o) {
					return false
				}
			}
			return true
		})
	})
}

func (p Platform) outdated(view filters.View, r store.Record, b store.BindingRecord) (Outdated, bool) {
	today, stale, err := p.Compare(view, r.Value, b.Value)
	o := Outdated{Who: WhoseIs(r), BindingID: b.ID, App: r.Value.App, Plan: r.Value.Plan, State: Stale, Underway: b.Value.Underway != nil}
	if err != nil {
		o.State, o.Reason = Gone, lifecycle.Cause(err)
	} else if !stale {
		return Outdated{}, false
	}
	switch {
	case o.State == Gone && r.Value.Owner != "":
		o.Remedy = "bring back what it stands for, or delete the Dependency"
	case o.State == Gone:
		o.Remedy = "bring back what it stands for, or unbind it"
	case o.Underway:
		o.Remedy = "wait for the pods, or replace those that the Dependency's condition PodsCurrent names"
	case r.Value.Owner != "":
		o.Remedy = "if this lasts, mend what the Dependency's condition Ready names"
	default:
		o.Remedy = "bind again, or let --refresh-secrets (the chart's value refreshSecrets) or bind --follow do it; then restart the consumers that read it only at start"
	}
	o.Changes = Changes(b.Value.Delivered, today)
	return o, true
}

// alike reports whether one answer does for two bindings of an instance. A large
// bundle takes milliseconds to work out, and may have thousands.
func alike(a, b *store.Binding) bool {
	return a.Parameters.Equal(b.Parameters) && a.Underway == nil && b.Underway == nil && a.Delivered.Same(b.Delivered)
}

// A Status is the broker's counts.
type Status struct {
	Apps      int `json:"apps"`
	Instances int `json:"instances"`
	Bindings  int `json:"bindings"`
	Health
	ReloadErrors catalog.Problems `json:"reload_errors"`
	// Incomplete says why some bindings may be missing from every count and list, if they may.
	Incomplete string `json:"incomplete,omitempty"`
}

// Status counts all there is.
func (p Platform) Status(ctx context.Context) (Status, error) {
	s := Status{Apps: len(p.Catalog.Offerings()), ReloadErrors: append(catalog.Problems{}, p.Problems...)}
	doubt, err := p.doubts(ctx, func() error {
		count, err := p.Store.Count(ctx)
		if s.Instances, s.Bindings = count.Instances, count.Bindings; err == nil {
			s.Health, err = p.Health(ctx)
		}
		return err
	})
	if err == nil {
		s.Incomplete = doubt("")
	}
	return s, err
}
