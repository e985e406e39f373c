package manifest

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// A Policy is a CatalogPolicy.
type Policy struct {
	*Object
	Spec filters.Policy
	// LooksCutShort says that it has no list, or one with its key and no value.
	LooksCutShort bool
	BlankList     string // the field of such a list
}

// StandIn is the policy to apply in place of one that has errors. It covers the
// same namespaces or, if those cannot be read either, all.
func (p *Policy) StandIn() filters.Policy {
	standIn := filters.Policy{Name: p.Name, Origin: p.Origin, Namespaces: p.Spec.Namespaces, NamespaceSelector: p.Spec.NamespaceSelector, Unreadable: true}
	if p.failed("spec.namespaces") || p.failed(selectorField) || standIn.Validate() != nil {
		standIn.Namespaces, standIn.NamespaceSelector = nil, nil
	}
	return standIn
}

func readPolicy(d *decoder, into *Set) {
	meta, spec := decodeObject[*v1.CatalogPolicySpec](d)
	if spec == nil {
		d.failf("spec", "is required; give it a whitelist, a blacklist or a grant")
		spec = &v1.CatalogPolicySpec{}
	}
	d.refuseBlankLabels()
	policy := filters.Policy{
		Name: d.Name, Origin: d.Origin, Namespaces: spec.Namespaces, NamespaceSelector: d.selector(spec.NamespaceSelector),
		Whitelist: d.entries("spec.whitelist", spec.Whitelist),
		Blacklist: d.entries("spec.blacklist", spec.Blacklist),
		Grant:     d.entries("spec.grant", spec.Grant),
	}
	d.Errors = append(d.Errors, d.newProblems(policy.Validate())...)
	noList := spec.Whitelist == nil && spec.Blacklist == nil && spec.Grant == nil
	if d.Errors == nil && noList {
		if d.reader.live { // kubectl apply deletes a field that is left blank
			d.failf("spec", "has no whitelist, blacklist or grant; write whitelist: [] to let nothing through")
		} else {
			d.warnf("spec", "has no whitelist, blacklist or grant, so the policy does nothing")
		}
	}
	if d.Errors == nil && meta.Namespace != "" && policy.ClusterWide() {
		d.warnf("metadata.namespace", "is ignored, so this policy shapes the shared catalog; remove it, or set spec.namespaces")
	}
	p := &Policy{Object: d.Object, Spec: policy, LooksCutShort: noList}
	for _, list := range []string{"spec.whitelist", "spec.blacklist", "spec.grant"} {
		if d.isBlank(list) && !d.failed(list) {
			p.LooksCutShort, p.BlankList = true, list
			d.warnf(list, "is blank, as if the file were cut short; give its entries, or write [] for none")
		}
	}
	into.Policies = append(into.Policies, p)
}

// refuseBlankLabels finds the entries with a blank labels field, which would match
// more than was meant.
func (d *decoder) refuseBlankLabels() {
	for _, field := range d.blank {
		if strings.HasPrefix(field, "spec.") && strings.HasSuffix(field, "].labels") {
			d.failf(field, "is empty; write a selector, such as tier=core")
		}
	}
}

const selectorField = "spec.namespaceSelector"

func (d *decoder) selector(s *v1.NamespaceSelector) *metav1.LabelSelector {
	if s == nil {
		if d.isBlank(selectorField) {
			return &metav1.LabelSelector{} // an error, and not a cluster-wide policy
		}
		return nil
	}
	for _, part := range []string{selectorField + ".matchLabels", selectorField + ".matchExpressions"} {
		if d.isBlank(part) { // the rest alone would select more than was meant
			d.failf(part, "is blank, as if the file were cut short; fill it in, or remove it")
		}
	}
	selector := &metav1.LabelSelector{MatchLabels: s.MatchLabels}
	for _, e := range s.MatchExpressions {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
	}
	return selector
}

func (d *decoder) entries(field string, list []v1.Entry) []filters.Entry {
	if list == nil {
		return nil
	}
	entries := make([]filters.Entry, len(list))
	for i, e := range list {
		entries[i] = filters.Entry{
			Pattern: e.Pattern, Labels: e.Selector.Labels, ServiceClass: e.Selector.ServiceClass, ServicePlan: e.Selector.ServicePlan,
			Line: d.line(fmt.Sprintf("%s[%d]", field, i)),
		}
	}
	return entries
}
