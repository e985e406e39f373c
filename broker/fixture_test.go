package broker_test

import (
	"fmt"

	"github.com/depbroker/depbroker/test/brokertest"
	"github.com/depbroker/depbroker/test/catalogtest"
)

var (
	open      = brokertest.NewFixture
	app       = catalogtest.App
	remote    = catalogtest.Remote
	checkout  = catalogtest.Checkout
	blacklist = catalogtest.Blacklist
)

// The paths of most tests.
const (
	shop     = "/namespaces/shop"
	instance = shop + "/v2/service_instances/i"
	binding  = instance + "/service_bindings/b"
	shared   = "/v2/service_instances/i"
	anyIDs   = "?service_id=s&plan_id=p"
	async    = "?accepts_incomplete=true"
)

const (
	bundle     = "dependency-bundle/default"
	asCheckout = `"parameters":{"consumer":"checkout"}`
)

func in(namespace string) string { return fmt.Sprintf(`"context":{"namespace":%q}`, namespace) }
