package dependencies

import (
	"testing"

	"github.com/depbroker/depbroker/internal/lifecycle"
)

func TestASecretWhoseAppsAreUnknownIsNotCalledLocal(t *testing.T) {
	if got := servedBy(nil, "shop", lifecycle.Result{}); got != "" {
		t.Errorf("it is served by %q", got)
	}
}
