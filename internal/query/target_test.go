package query_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/serving"
)

func healthy() serving.Target {
	return serving.Target{Imported: true, Export: &serving.Export{Health: serving.Up(""), Enforced: true, Narrow: true}, Reached: serving.Up("")}
}

func hardCoded(err error, pods ...string) func(context.Context, *catalog.App) ([]string, error) {
	return func(context.Context, *catalog.App) ([]string, error) { return pods, err }
}

var noEndpoints = serving.Down(serving.NoEndpoints, "no pod is ready")

// serve loads another serves, with a target.
func (p *peered) serve(target serving.Target, serves ...string) {
	p.imported.Remote = &catalog.Remote{Cluster: "eu", Serves: serves}
	p.load()
	p.Targets = map[string]serving.Target{"rbac": target}
}

func TestTheDryRunNamesWhatAConsumerThenWaitsFor(t *testing.T) {
	p, target := newPeered(t), healthy()
	p.depend("shop", "a", "checkout", "rbac")
	target.Export.Health = noEndpoints
	p.serve(target)
	dry := p.move()
	check(t, nil, []any{query.NotYet, serving.TargetNotServing, "The remote app is not serving (NoEndpoints): no pod is ready. Its address answers from here."},
		[]any{dry.Items[0].Step, dry.Items[0].WouldWait.Reason, dry.Target.Note()})

	p.serve(target, "*")
	move := p.move()
	check(t, nil, []any{query.Waiting, dry.Items[0].WouldWait, map[string]int{serving.TargetNotServing: 1}, false, false},
		[]any{move.Items[0].Step, move.Items[0].Waiting, move.Waiting, move.CanGo, move.Failing()})

	p.serve(healthy(), "*")
	check(t, nil, query.Behind, p.move().Items[0].Step)
}

func TestTheLocalAppStaysUntilTheRemoteOneCanReplaceIt(t *testing.T) {
	for name, c := range map[string]struct {
		edit           func(*peered, *serving.Target)
		canGo, failing bool
		want           string
	}{
		"all is well": {func(*peered, *serving.Target) {}, true, false, "can go. This takes 1 binding"},
		"not serving": {func(_ *peered, t *serving.Target) { t.Export.Health = noEndpoints }, false, true, "TargetNotServing: the other cluster says NoEndpoints"},
		"unreachable": {func(_ *peered, t *serving.Target) { t.Reached = serving.Down(serving.Unreachable, "nothing answers") }, false, true, "TargetUnreachable: nothing answers"},
		"not tried":   {func(_ *peered, t *serving.Target) { t.Reached = serving.Unknown(serving.Pending, "not tried") }, false, false, "not tried"},
		"no token": {func(_ *peered, t *serving.Target) {
			t.Tokenless = serving.Dependencies{{Namespace: "shop", Name: "a"}: true}
		}, false, false, "the pods of the Dependency shop/a."},
		"tokens unread":   {func(_ *peered, t *serving.Target) { t.PodsUnread = true }, false, false, "has not read the pods"},
		"open as before":  {func(_ *peered, t *serving.Target) { t.Export.Enforced, t.Export.Narrow = false, false }, true, false, "can go"},
		"not enforced":    {func(p *peered, t *serving.Target) { p.local.Isolate, t.Export.Enforced = true, false }, false, false, "open to more callers"},
		"not narrow":      {func(p *peered, t *serving.Target) { p.local.Isolate, t.Export.Narrow = true, false }, false, false, "open to more callers"},
		"as closed":       {func(p *peered, _ *serving.Target) { p.local.Isolate = true }, true, false, "can go"},
		"address written": {func(p *peered, _ *serving.Target) { p.HardCoded = hardCoded(nil, "shop/old") }, false, false, "arguments of shop/old."},
		"pods unreadable": {func(p *peered, _ *serving.Target) { p.HardCoded = hardCoded(errors.New("forbidden")) }, false, false, "forbidden"},
		"pods unseen":     {func(p *peered, _ *serving.Target) { p.HardCoded = nil }, true, false, "on trust that no pod has"},
		"unchecked":       {func(_ *peered, t *serving.Target) { t.Export.Health, t.Unchecked = noEndpoints, true }, true, false, "marked as unchecked"},
		"health unseen":   {func(_ *peered, t *serving.Target) { t.Export.Health = serving.Unknown(serving.Unseen, "") }, true, false, "broker can't tell"},
		"no check":        {func(_ *peered, t *serving.Target) { t.Reached = serving.Health{} }, true, false, "without --check-targets"},
		"older exporter":  {func(p *peered, t *serving.Target) { p.local.Isolate, t.Export = true, nil }, true, false, "no broker reports on it; that it is as closed"},
	} {
		t.Run(name, func(t *testing.T) {
			p, target := newPeered(t, "*"), healthy()
			p.HardCoded = hardCoded(nil)
			p.depend("shop", "a", "checkout", "rbac")
			c.edit(p, &target)
			p.serve(target, "*")
			move := p.move()
			if !strings.Contains(move.Verdict, c.want) || move.CanGo != c.canGo || move.Failing() != c.failing || move.Items[0].Step != query.Followed {
				t.Errorf("want %q, got %+v", c.want, move)
			}
			check(t, nil, target.Export == nil, strings.Contains(strings.Join(move.Warnings, ""), "whole cluster"))
		})
	}
}

func TestAnEntryOfServesThatMatchesNoConsumerIsNamed(t *testing.T) {
	p := newPeered(t, "shop/chekout", "shop/*", "*", "nobody")
	p.depend("shop", "a", "checkout", "rbac")
	check(t, nil, []string{
		`The entry "shop/chekout" of serves matches no consumer; did you mean "checkout"?`,
		`The entry "nobody" of serves matches no consumer.`,
	}, p.move().Warnings)
}

func TestAConsumerThatIsSentBackIsBehind(t *testing.T) {
	p := newPeered(t, "*")
	p.depend("shop", "a", "checkout", "rbac")
	p.serve(healthy())
	move := p.move()
	check(t, nil, []any{query.Behind, 0}, []any{move.Items[0].Step, move.Consumers[query.NotYet]})
}

func TestAWithdrawnAppIsStillMoving(t *testing.T) {
	p := newPeered(t, "checkout")
	p.depend("shop", "a", "checkout", "rbac")
	p.depend("web", "a", "site", "rbac")
	var err error
	p.Catalog, err = catalog.New(catalog.Config{Apps: []catalog.App{p.local}})
	check(t, err, nil, nil)
	for _, c := range []struct {
		serves   []string
		headline string
		steps    []query.Step
	}{
		{[]string{"*"}, "rbac is moving to eu, but its remote app is missing", []query.Step{query.Stuck, query.Waiting}},
		{nil, "rbac is moving to another cluster, but its remote app is missing", []query.Step{query.Behind, query.NotYet}},
	} {
		p.Peers = peers.Set{{Name: "eu", ETag: "1", Spec: v1.PeerSpec{Import: &v1.Import{Serves: map[string][]string{"rbac": c.serves}}}}}
		move := p.move()
		check(t, nil, []any{c.headline, c.steps, false}, []any{move.Headline(), []query.Step{move.Items[0].Step, move.Items[1].Step}, move.CanGo})
	}
}
