package web_test

import (
	"github.com/depbroker/depbroker/test/brokertest"
	"github.com/depbroker/depbroker/test/catalogtest"
)

var (
	open      = brokertest.NewFixture
	app       = catalogtest.App
	appOn     = catalogtest.AppOn
	remote    = catalogtest.Remote
	checkout  = catalogtest.Checkout
	blacklist = catalogtest.Blacklist
)

// The paths of most tests.
const (
	shop     = "/namespaces/shop"
	instance = shop + "/v2/service_instances/i"
	binding  = instance + "/service_bindings/b"
	anyIDs   = "?service_id=s&plan_id=p"
)

const (
	bundle     = "dependency-bundle/default"
	asCheckout = `"parameters":{"consumer":"checkout"}`
)
