package dependencies

import "testing"

func TestASecretWhoseAppsAreUnknownIsNotCalledLocal(t *testing.T) {
	for _, bundle := range []bool{false, true} {
		if got := servedBy(nil, "shop", nil, bundle); got != "" {
			t.Errorf("with bundle %t, it is served by %q", bundle, got)
		}
	}
}
