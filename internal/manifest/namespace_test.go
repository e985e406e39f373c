package manifest

import (
	"strings"
	"testing"
)

func TestANamespaceThatContradictsAnotherIsReportedAtItsLabels(t *testing.T) {
	namespace := func(team string) string {
		return "---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n  labels:\n    team: " + team + "\n"
	}
	var set Set
	set.Read("f", []byte(namespace("a")+namespace("a")+namespace("b")), nil)
	first, same, other := set.Namespaces[0], set.Namespaces[1], set.Namespaces[2]

	if problems := same.CheckAgainst(first); problems != nil {
		t.Errorf("the same labels gave %v", problems)
	}
	const want = "f:20: Namespace shop: metadata.labels: differ from those of "
	if problems := other.CheckAgainst(first); len(problems) != 1 || !strings.Contains(problems.Error(), want+first.Origin.String()) {
		t.Errorf("got %v, want %s%s", problems, want, first.Origin)
	}
}
