package cluster

import "testing"

// FillShares puts every ordinary namespace over its limit, for the Clusters that the test makes from now on.
func FillShares(t *testing.T) {
	before := shareBytes
	shareBytes = 1
	t.Cleanup(func() { shareBytes = before })
}
