package diff

import (
	"reflect"

	"github.com/depbroker/depbroker/filters"
)

// declared recovers the namespaces and lists that policies were parsed from.
// filters.Policies keeps them but does not export them, hence the reflection.
func declared(p filters.Policies) (policies []filters.Policy) {
	for _, field := range []string{"clusterWide", "namespaced"} {
		for _, rules := range reflect.ValueOf(p).FieldByName(field).Seq2() {
			rules = rules.Elem()
			policy := filters.Policy{
				Namespaces: stringsIn(rules.FieldByName("namespaces")), Whitelist: entriesIn(rules.FieldByName("whitelist")),
				Blacklist: entriesIn(rules.FieldByName("blacklist")), Grant: entriesIn(rules.FieldByName("grant")),
			}
			if policy.Whitelist == nil && rules.FieldByName("hasWhitelist").Bool() {
				policy.Whitelist = []filters.Entry{}
			}
			policies = append(policies, policy)
		}
	}
	return policies
}

func entriesIn(matchers reflect.Value) (entries []filters.Entry) {
	for _, m := range matchers.Seq2() {
		e := m.Elem().FieldByName("entry")
		entries = append(entries, filters.Entry{
			Pattern: e.FieldByName("Pattern").String(), Labels: e.FieldByName("Labels").String(),
			ServiceClass: stringsIn(e.FieldByName("ServiceClass")), ServicePlan: stringsIn(e.FieldByName("ServicePlan")),
		})
	}
	return entries
}

func stringsIn(list reflect.Value) (values []string) {
	for _, v := range list.Seq2() {
		values = append(values, v.String())
	}
	return values
}
