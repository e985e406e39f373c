package web_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/test/brokertest"
)

type auditLine struct {
	Operation, Result, User, Namespace, App, Plan, Consumer, Instance, Reason string

	Identity string `json:"originating_identity"`
}

func audit(f *brokertest.Fixture) (lines []auditLine) {
	for text := range strings.Lines(f.Logged.String()) {
		var line struct {
			Msg string
			auditLine
		}
		if f.Must(json.Unmarshal([]byte(text), &line)); line.Msg == "audit" && line.Operation != "load" {
			lines = append(lines, line.auditLine)
		}
	}
	return lines
}

func TestEachChangeAndRefusalIsAudited(t *testing.T) {
	f := open(t)
	f.Load([]catalog.App{app("rbac"), app("vault")}, blacklist("shop", "vault"))
	const identity = "{\"username\": \"a\n\\\"<b>\"}"
	r := f.Request("PUT", instance, f.Body("rbac/api", asCheckout))
	r.Header.Set("X-Broker-API-Originating-Identity", "kubernetes "+base64.StdEncoding.EncodeToString([]byte(identity)))
	f.Send(r)
	f.Expect(200, "PUT", instance, f.Body("rbac/api", asCheckout)) // changes nothing
	f.Expect(200, "GET", instance, "")
	f.Expect(200, "PATCH", instance, f.Body("rbac/api.private"))
	f.Expect(201, "PUT", binding, f.Body("rbac/api.private"))
	f.Expect(200, "DELETE", binding+anyIDs, "")
	f.Expect(200, "DELETE", instance+anyIDs, "")
	f.Expect(410, "DELETE", instance+anyIDs, "")
	f.Expect(400, "PUT", instance+"%0A", f.Body("vault/api"))

	line := func(operation, result string) auditLine {
		return auditLine{Operation: operation, Result: result, User: "shop", Namespace: "shop", App: "rbac", Plan: "api.private", Consumer: "checkout", Instance: "i"}
	}
	first := line("provision", "created")
	first.Plan, first.Identity = "api", "kubernetes "+identity
	f.Equal([]auditLine{
		first, line("update", "updated"), line("bind", "created"), line("unbind", "deleted"), line("deprovision", "deleted"),
		{
			Operation: "provision", Result: "refused", User: "shop", Namespace: "shop", App: "vault", Plan: "api", Instance: "i\n",
			Reason: `vault/api is hidden: the blacklist entry "vault" matches it (CatalogPolicy hide)`,
		},
	}, audit(f))

	f.Expect(400, "PUT", instance, f.Body("no/such"))
	f.ExpectMetrics(`depbroker_refusals_total{cause="not_in_catalog"} 2`, `depbroker_refusals_total{cause="credentials"} 0`)
}

func TestAdminsRequestsAreAuditedLikeOthers(t *testing.T) {
	f := open(t, app("rbac"))
	for _, contentType := range []string{"text/plain", "application/json"} {
		r := f.Request("POST", "/admin/v1/revocations", `{"user":"shop"}`)
		r.SetBasicAuth("_admin", f.Broker.Password("_admin"))
		r.Header.Set("Content-Type", contentType)
		f.Send(r)
	}
	f.Equal([]auditLine{
		{Operation: "admin", Result: "refused", User: "_admin", Reason: "send the body with Content-Type: application/json"},
		{Operation: "admin", Result: "revoked", User: "_admin"},
	}, audit(f))
	f.ExpectMetrics(`depbroker_refusals_total{cause="invalid"} 1`)
}

func TestLogHasTheTrueReasonAndNoPassword(t *testing.T) {
	f := open(t)
	f.Load([]catalog.App{app("vault")}, blacklist("shop", "vault"))
	r := f.Request("PUT", instance, f.Body("vault/api"))
	r.Header.Set("X-Broker-API-Request-Identity", "trace-7")
	f.Equal("trace-7", f.Send(r).Header().Get("X-Broker-API-Request-Identity"))
	_, password, _ := r.BasicAuth()
	r.SetBasicAuth(password, "shop")
	f.Equal(401, f.Send(r).Code)

	log := f.Logged.String()
	if !strings.Contains(log, "trace-7") || !strings.Contains(log, "CatalogPolicy hide") || strings.Contains(log, password) {
		t.Errorf("log:\n%s", log)
	}
	if metrics := f.Send(f.Request("GET", "/metrics", "")).Body.String(); strings.Contains(metrics, "vault") || strings.Contains(metrics, "shop") {
		t.Error("/metrics, which is open to all, names an app or a namespace")
	}
}
