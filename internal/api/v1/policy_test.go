package v1

import (
	"encoding/json"
	"testing"
)

func TestPolicySurvivesJSON(t *testing.T) {
	const want = `{"whitelist":[],"blacklist":["a/b",{"labels":"x=y"}]}`
	var spec CatalogPolicySpec
	if err := json.Unmarshal([]byte(want), &spec); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(spec); err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
