package dependencies

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/query"
)

// bind brings the records and the Secret in line with d, and d's status with them.
func (b *binder) bind(ctx context.Context, s *lifecycle.Rules, d *dependency) error {
	records, err := s.Declared(ctx, d.Declaration)
	if err != nil {
		return err
	}
	name := d.SecretName
	if d.problems != nil && d.status.Binding.Name != "" {
		name = d.status.Binding.Name // the spec can't be trusted
	}
	secret, err := b.findSecret(ctx, d, name)
	notOwned := errors.Is(err, errNotOwned)
	if err != nil && !notOwned {
		return err
	}
	if keeper := keeperOf(d, secret); b.IsAnother(keeper) {
		return b.leave(ctx, s, d, name, keeper)
	}
	b.left.Forget(client.ObjectKeyFromObject(d.object))
	if why := b.forbids(d, name); why != "" {
		d.refuse(v1.ReasonTurnedOff, why)
		d.answer = lifecycle.Settled
		return nil
	}
	out := manifest.OutputOf(name)
	if notOwned {
		d.refuse(v1.ReasonSecretNotOwned, out.String()+" exists, and this Dependency does not own it; delete it, or set "+out.Field)
		d.answer = lifecycle.Settled
		d.retryLater()
		return nil
	}
	if err := b.takeBack(ctx, d, secret); err != nil {
		return err
	}
	d.recall(secret)
	d.keepPlan(records)
	held, err := b.held(ctx, d, records)
	if err != nil {
		return err
	}
	result, err := s.Declare(ctx, d.Declaration, held)
	if err != nil {
		return err
	}
	if d.judge(result, out); result.Binding == nil {
		// If it was ever bound, both the store and the Secret have lost the values.
		d.status.Plan, d.status.URI, d.status.Binding.Name, d.status.MergeSecret, d.status.WrittenAt, d.status.ServedBy = "", "", "", "", "", ""
		d.answer = d.Answer(result)
		return nil
	}
	whole, err := b.merge(ctx, d, name, result)
	if err != nil {
		return err
	}
	if b.awaitsAdmission(s, d, result) {
		return nil
	}
	if waits, err := b.awaitsRule(ctx, s, d, whole); waits || err != nil {
		return err
	}
	if err := b.writeSecret(ctx, d, name, secret, whole); err != nil {
		return err
	}
	if d.nameSides(s.Catalog, result); d.before.Binding.Name != "" && d.status.Binding.Hash != d.before.Binding.Hash {
		if d.changes = changesTo(result.Delivery, records.Binding); d.changes == "" && d.status.URI != d.before.URI { // the store has lost the old one
			d.changes = query.Change{Key: "uri", From: d.before.URI, To: d.status.URI}.String()
		}
	}
	b.repeatHealth(d, result)
	d.inSecret = new(result.Delivery.Fingerprint())
	return nil
}

// track finds out how far the values in d's Secret have got, and tells the store.
func (b *binder) track(ctx context.Context, s *lifecycle.Rules, d *dependency) error {
	name := d.status.Binding.Name
	renamed, err := b.deleteOthers(ctx, d, name)
	if err != nil {
		return err
	}
	arrived := true
	if b.CountPods {
		progress, err := pods.ProgressOf(ctx, b.Env, client.ObjectKey{Namespace: d.Namespace, Name: name}, pods.UseIn(d.status, d.Restart))
		if err != nil {
			return err
		}
		progress.Renamed, progress.Running = renamed, progress.Running+len(renamed)
		d.count(progress)
		arrived, d.again = progress.Behind() == 0, progress.Next
	}
	return s.Arrived(ctx, d.Declaration, *d.inSecret, arrived)
}
