package gate

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/depbroker/depbroker/internal/auth/tokens"
	"github.com/depbroker/depbroker/internal/callers"
)

func TestGateAnswersOnlyOnceItHasItsRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, eu := newFixture(t), newSigner(t, "eu")
		f.api.Add(rulesOf("rbac", eu.admitting("shop")))
		want := func(when string, statuses ...int) {
			for i, path := range []string{"/healthz", "/readyz", "/check/-/-", "/check/auth/rbac"} {
				if got := f.ask(http.MethodGet, path, "Bearer "+eu.token("shop")).Code; got != statuses[i] {
					t.Errorf("%s, %s: got %d, want %d", when, path, got, statuses[i])
				}
			}
		}
		want("before its start", 200, 503, 503, 503)
		stop := f.start()
		want("with its rules", 200, 200, 401, 200)
		stop()
		synctest.Wait()
		want("while it stops", 200, 200, 401, 200)
	})
}

func TestAdmittedCallerIsNamedForAnyMethod(t *testing.T) {
	withGate(t, func(t *testing.T, f *fixture) {
		eu := newSigner(t, "eu")
		f.write(rulesOf("rbac", eu.admitting("shop")))
		token := eu.token("shop")
		want := http.Header{"Date": nil, callers.IssuerHeader: {issuerName}, callers.SubjectHeader: {"system:serviceaccount:shop:web"}}
		for _, method := range []string{"GET", "HEAD", "POST", "OPTIONS", "PROPFIND"} {
			reply := f.ask(method, "/check/auth/rbac", "bearer "+token)
			if diff := cmp.Diff(want, reply.Header()); diff != "" || reply.Code != http.StatusOK {
				t.Errorf("%s: status %d, and headers (-want +got):\n%s", method, reply.Code, diff)
			}
		}
	})
}

func TestTokenThatDoesNotVerifyIsRefusedAndNotRemembered(t *testing.T) {
	withGate(t, func(t *testing.T, f *fixture) {
		eu := newSigner(t, "eu")
		f.write(rulesOf("rbac", eu.admitting(callers.Anywhere)))
		good, other := strings.Split(eu.token("shop"), "."), strings.Split(eu.token("bank"), ".")
		symmetric := signer{t, jose.HS256, jose.JSONWebKey{KeyID: "eu", Key: []byte(eu.admitting().Keys)}}
		for what, token := range map[string]string{
			"empty":             "",
			"junk":              "a.b.c",
			"another key":       newSigner(t, "us").token("shop"),
			"same key id":       newSigner(t, "eu").token("shop"),
			"changed claims":    good[0] + "." + other[1] + "." + good[2],
			"unsigned":          base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".",
			"symmetric":         symmetric.token("shop"),
			"another issuer":    eu.token("shop", func(c *claims) { c.Issuer += "/" }),
			"another app's":     eu.token("shop", func(c *claims) { c.Audience = jwt.Audience{callers.Audience("vault")} }),
			"no audience":       eu.token("shop", func(c *claims) { c.Audience = nil }),
			"no expiry":         eu.token("shop", func(c *claims) { c.Expiry = nil }),
			"expired":           eu.token("shop", func(c *claims) { c.Expiry = after(0) }),
			"not yet valid":     eu.token("shop", func(c *claims) { c.NotBefore = after(clockSkew + time.Second) }),
			"longer than taken": eu.token("shop", func(c *claims) { c.ID = strings.Repeat("x", tokens.MaxBytes) }),
		} {
			f.want(http.StatusUnauthorized, what, token)
		}
		if n := len(f.verdicts.byHash); n > 0 {
			t.Errorf("%d of them are remembered", n)
		}
		if strings.Contains(f.logs.String(), good[1]) {
			t.Errorf("a token is in the log:\n%s", &f.logs)
		}
		f.want(http.StatusOK, "from a clock that is ahead", eu.token("shop", func(c *claims) { c.NotBefore = after(clockSkew) }))
	})
}

func TestRefusalsLookAlike(t *testing.T) {
	withGate(t, func(t *testing.T, f *fixture) {
		eu := newSigner(t, "eu")
		f.write(rulesOf("rbac", eu.admitting("shop")))
		f.write(rulesOf("vault", eu.admitting("shop")))
		token := eu.token("shop")
		f.want(http.StatusOK, "for its own app", token)
		for what, request := range map[string][]string{
			"no header":       {"/check/auth/rbac"},
			"in the query":    {"/check/auth/rbac?access_token=" + token},
			"no scheme":       {"/check/auth/rbac", token},
			"another scheme":  {"/check/auth/rbac", "Basic " + token},
			"two headers":     {"/check/auth/rbac", "Bearer " + token, "Bearer " + token},
			"wrong namespace": {"/check/shop/rbac", "Bearer " + token},
			"a longer path":   {"/check/auth/rbac/../../../healthz", "Bearer " + token},
			"unknown app":     {"/check/auth/absent", "Bearer " + token},
			"another app":     {"/check/auth/vault", "Bearer " + token},
		} {
			reply := f.ask(http.MethodGet, request[0], request[1:]...)
			if diff := cmp.Diff(http.Header{"Www-Authenticate": {"Bearer"}}, reply.Header()); diff != "" || reply.Code != http.StatusUnauthorized || reply.Body.Len() > 0 {
				t.Errorf("%s: status %d, body %q, and headers (-want +got):\n%s", what, reply.Code, reply.Body, diff)
			}
		}
	})
}

func TestNamespaceIsAdmittedOnlyByAnIssuerThatSignedTheToken(t *testing.T) {
	withGate(t, func(t *testing.T, f *fixture) {
		eu, us, open := newSigner(t, "same"), newSigner(t, "same"), newSigner(t, "")
		both := callers.Issuer{Name: issuerName, Keys: keySet(t, us.key.Public(), eu.key.Public()), Namespaces: []string{"sre"}}
		unfetched := callers.Issuer{Name: issuerName, Namespaces: []string{callers.Anywhere}}
		f.write(rulesOf("rbac", unfetched, eu.admitting("shop", "cart"), us.admitting("bank"), both, open.admitting(callers.Anywhere)))
		unnamed := eu
		unnamed.key.KeyID = ""
		for what, c := range map[string]struct {
			token  string
			status int
		}{
			"eu's shop":             {eu.token("shop"), 200},
			"eu's cart":             {eu.token("cart"), 200},
			"eu's bank":             {eu.token("bank"), 403},
			"us's bank":             {us.token("bank"), 200},
			"us's shop":             {us.token("shop"), 403},
			"by a later issuer":     {eu.token("sre"), 200},
			"no key id":             {unnamed.token("shop"), 200},
			"only in the subject":   {eu.token("shop", func(c *claims) { c.Kubernetes.Namespace = "" }), 403},
			"an asterisk as a name": {eu.token("*"), 403},
			"part of a name":        {eu.token("sho"), 403},
			"two names":             {eu.token("shop,cart"), 403},
			"anywhere":              {open.token("any"), 200},
			"anywhere, with none":   {open.token(""), 200},
			"a stranger":            {newSigner(t, "").token("shop"), 401},
		} {
			f.want(c.status, what, c.token)
		}
	})
}

func TestRememberedTokenFollowsTheRulesAndTheClock(t *testing.T) {
	withGate(t, func(t *testing.T, f *fixture) {
		eu := newSigner(t, "eu")
		token := eu.token("shop")
		admit := func() {
			f.write(rulesOf("rbac", eu.admitting("shop")))
			f.want(http.StatusOK, "admitted", token)
		}
		admit()
		f.write(rulesOf("rbac", eu.admitting()))
		f.want(http.StatusForbidden, "without its namespace", token)
		admit()
		f.write(rulesOf("rbac", newSigner(t, "eu").admitting("shop")))
		f.want(http.StatusUnauthorized, "without its key", token)
		admit()
		f.api.Delete(rulesOf("rbac"))
		synctest.Wait()
		f.want(http.StatusUnauthorized, "without its app", token)
		admit()
		time.Sleep(time.Hour - time.Second)
		f.want(http.StatusOK, "just before it expires", token)
		time.Sleep(time.Second)
		f.want(http.StatusUnauthorized, "expired", token)
	})
}

func TestUnreadableRulesRefuseOnlyTheirApp(t *testing.T) {
	withGate(t, func(t *testing.T, f *fixture) {
		eu := newSigner(t, "eu")
		token := eu.token("shop", func(c *claims) { c.Audience = append(c.Audience, callers.Audience("vault")) })
		f.write(rulesOf("vault", eu.admitting("shop")))
		empty, copied := rulesOf("rbac"), rulesOf("vault", eu.admitting("shop"))
		empty.BinaryData, copied.Name = nil, empty.Name
		for what, broken := range map[string]*corev1.ConfigMap{
			"no data":       empty,
			"another app's": copied,
			"junk keys":     rulesOf("rbac", callers.Issuer{Name: issuerName, Keys: "junk", Namespaces: []string{"shop"}}),
			"a private key": rulesOf("rbac", callers.Issuer{Name: issuerName, Keys: keySet(t, eu.key), Namespaces: []string{"shop"}}),
		} {
			f.write(rulesOf("rbac", eu.admitting("shop")))
			f.want(http.StatusOK, "before "+what, token)
			f.logs.Reset()
			f.write(broken)
			f.want(http.StatusUnauthorized, what, token)
			if logs := f.logs.String(); strings.Count(logs, "configmap="+empty.Name) != 1 {
				t.Errorf("%s: want the ConfigMap in the log once, got:\n%s", what, logs)
			}
			if got := f.ask(http.MethodGet, "/check/auth/vault", "Bearer "+token).Code; got != http.StatusOK {
				t.Errorf("%s: another app's caller got %d", what, got)
			}
		}
	})
}

func TestVerdictsAreBounded(t *testing.T) {
	m := verdicts{byHash: map[tokenHash]verdict{}}
	for i := range 2 * maxVerdicts {
		m.add(hashOf(strconv.Itoa(i)), verdict{})
	}
	if len(m.byHash) != maxVerdicts {
		t.Errorf("%d are remembered, want %d", len(m.byHash), maxVerdicts)
	}
}

func TestAppsShareEqualKeysAndNamespaces(t *testing.T) {
	p, eu := newParser(nil), newSigner(t, "eu")
	parse := func(app string, namespaces ...string) issuer {
		r, err := p.parse(rulesOf(app, eu.admitting(namespaces...)))
		must(t, err)
		return r.issuers[0]
	}
	if a, b, c := parse("a", "shop"), parse("b", "shop"), parse("c", "bank"); a != b || a.keys != c.keys {
		t.Errorf("got %+v, %+v and %+v", a, b, c)
	}
}
