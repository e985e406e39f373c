//go:build e2e

// Package e2e tests the chart and the built broker against real Kubernetes API
// servers. Run it with `make e2e`.
package e2e

import (
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
