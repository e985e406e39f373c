package lifecycle

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/store"
)

// DefaultPlan is an app's only plan, or else its only public one, or else "".
func DefaultPlan(plans []string) string {
	if len(plans) > 1 {
		// Every plan but a public one has a suffix.
		plans = slices.DeleteFunc(slices.Clone(plans), func(plan string) bool { return strings.Contains(plan, ".") })
	}
	if len(plans) != 1 {
		return ""
	}
	return plans[0]
}

// allowedPlans lists the plans of an instance's app that view allows. The reason is
// for the operator, in case the instance's is not among them.
func allowedPlans(view filters.View, in *store.Instance) (plans []string, reason string) {
	o := view.Offering(in.App)
	if o == nil {
		return nil, "there is no app " + in.App
	}
	reason = in.App + " has no such plan"
	for _, p := range o.Plans {
		if decision := view.Decide(p); decision.Allowed() {
			plans = append(plans, p.Name)
		} else if in.Plan == "" || in.Plan == p.Name {
			reason = hidden(p, decision)
		}
	}
	return plans, reason
}

// AnyPlan is the plan_id of a caller that names an app and no plan.
const AnyPlan = "*"

// explainUnlisted completes a refusal for the log. A caller has no ids for what its
// catalog lacks, so depbroker bind sends names. The caller's message stays as it is.
func (r Rules) explainUnlisted(q Request, in *store.Instance, refusal *Error) {
	if in.App == "" && names.IsLabel(q.ServiceID) && uuid.Validate(q.ServiceID) != nil {
		if in.App = q.ServiceID; q.PlanID != AnyPlan {
			in.Plan = Clip(q.PlanID, MaxIDBytes)
		}
		if plans, reason := allowedPlans(r.view(q, in), in); plans == nil || in.Plan != "" && !slices.Contains(plans, in.Plan) {
			refusal.Reason = reason
		}
	}
	in.Parameters, _ = instanceParameters(q, in) // for the consumer, if it can be read
}

// choosePlan checks an instance's plan or, if it has none, gives it one: the one that was chosen
// for it before, for as long as it may use that, and then the default. All that it tells the
// caller comes from the plans that view allows.
func choosePlan(view filters.View, in *store.Instance, chosen string) error {
	plans, reason := allowedPlans(view, in)
	switch in.Plan = cmp.Or(in.Plan, successor(plans, chosen)); {
	case plans == nil:
		if access := view.Access(ConsumerOf(in), in.App); access.Allowed && access.App.HasOnlyH2C() {
			return refusef(NotInCatalog, "%s %s in its manifest", in.App, catalog.OnlyH2C).about("app")
		}
		return refusef(NotInCatalog, "this namespace's catalog has no app %q", in.App).about("app").because(reason).ofUnknownApp()
	case in.Plan == "":
		return refusef(Invalid, "%s has several plans; set spec.plan to one of %s", in.App, strings.Join(plans, ", "))
	case !slices.Contains(plans, in.Plan):
		_, reason = allowedPlans(view, in)
		return refusef(NotInCatalog, "%s offers no plan %.100q here, only %s%s", in.App, in.Plan, strings.Join(plans, ", "), names.Hint(in.Plan, plans)).about("plan").because(reason)
	}
	return nil
}

// successor never takes a consumer from a public plan to a private one, or to a gateway.
func successor(plans []string, chosen string) string {
	if next := DefaultPlan(plans); chosen == "" || !slices.Contains(plans, chosen) && next != "" && path.Ext(next) == path.Ext(chosen) {
		return next
	}
	return chosen
}

// suggest ends the refusal of an unknown app with the nearest one that view allows, and returns err.
// It never suggests that a consumer depend on itself.
func (s *Snapshot) suggest(err error, view filters.View, in *store.Instance) error {
	refusal, refused := errors.AsType[*Error](err)
	if !refused || !refusal.unknownApp {
		return err
	}
	var apps []string
	consider := func(o *catalog.Offering) {
		if o != nil && o.Name != in.Parameters.Consumer && slices.ContainsFunc(o.Plans, func(p catalog.Plan) bool { return view.Decide(p).Allowed() }) {
			apps = append(apps, o.Name)
		}
	}
	if s.suggestOnly == nil {
		for _, o := range s.Catalog.Listed() {
			consider(o)
		}
	}
	for _, name := range s.suggestOnly {
		consider(view.Offering(name))
	}
	refusal.suggested = []string{names.Nearest(in.App, apps)}
	refusal.Message += names.Hint(in.App, refusal.suggested)
	return err
}
