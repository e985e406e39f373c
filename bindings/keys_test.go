package bindings_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/bindings"
)

func renderOne(template string, v bindings.Values) string {
	return bindings.Keys{"k": template}.Render(map[bindings.Reference]bindings.Values{{}: v})["k"]
}

func TestKeysAreFilledIn(t *testing.T) {
	secure := bindings.Values{V2: bindings.V2{URI: "https://cart.shop.svc:8443/api", CACertificate: "/ca.crt", Authenticated: true}, TLS: true}
	numeric := bindings.Values{V2: bindings.V2{URI: "redis://[fd00::1]:6379"}}
	for _, c := range []struct {
		template string
		values   bindings.Values
		want     string
	}{
		{"{uri} {scheme} {host} {port} {path} {tls} {authenticated} {ca_certificate}", secure, "https://cart.shop.svc:8443/api https cart.shop.svc 8443 /api true true /ca.crt"},
		{"{host} {host}:{port} x://{host}/ [{path}{ca_certificate}] {tls}", numeric, "fd00::1 [fd00::1]:6379 x://[fd00::1]/ [] false"},
		{`{"to":{"port":{port}}, "n": {}}`, secure, `{"to":{"port":8443}, "n": {}}`},
		{"${host} ${env:HOME} {{name}} a{3} { x } {a: b} \\{id} \\{port}", secure, "${host} ${env:HOME} {{name}} a{3} { x } {a: b} {id} {port}"},
	} {
		if err := (bindings.Keys{"k": c.template + "{port}"}).Check(false); err != nil {
			t.Error(err)
		}
		if got := renderOne(c.template, c.values); got != c.want {
			t.Errorf("%s gave %s, want %s", c.template, got, c.want)
		}
	}
}

func TestMistakesInKeysAreNamed(t *testing.T) {
	many := bindings.Keys{}
	for i := range bindings.MaxKeys + 1 {
		many[fmt.Sprint("k", i)] = "{host}"
	}
	for _, c := range []struct {
		keys   bindings.Keys
		bundle bool
		want   string
	}{
		{bindings.Keys{"A": "{hots}"}, false, `the key A has {hots}, which is no placeholder; did you mean "host"?`},
		{bindings.Keys{"A": "{cart:Port}"}, true, `did you mean "port"?`},
		{bindings.Keys{"A": "/users/{identifier}"}, false, "keeps them as text"},
		{bindings.Keys{"A": "{host}"}, true, "write {APP:host}"},
		{bindings.Keys{"A": "{cart:host}"}, false, "only a bundle's keys name apps"},
		{bindings.Keys{"A": "{Cart:host}"}, true, "can't name an app"},
		{bindings.Keys{"A": "$host"}, false, "no key has a placeholder"},
		{bindings.Keys{"../a": "{host}"}, false, "can't be a Secret's key"},
		{bindings.Keys{"ca.crt": "{host}"}, false, "the broker's own"},
		{many, false, "the limit is 100 keys"},
		{bindings.Keys{"A": "{host}" + strings.Repeat("x", bindings.MaxKeyBytes)}, false, "32768 bytes"},
		{bindings.Keys{"A": strings.Repeat("{uri}", bindings.MaxPlaceholders+1)}, false, "the limit is 500"},
	} {
		if err := c.keys.Check(c.bundle); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

// A manifest gives the path, and a consumer the CA's. Literal is for any other text.
func TestNoTextIsTakenForAPlaceholder(t *testing.T) {
	pieces := []string{"{", "}", "{host}", "{a:port}", "{a/b:uri}", "host", "$", `\`, ":", "/", "{{", "}}", " "}
	for seed := range uint64(5000) {
		random, text := rand.New(rand.NewPCG(seed, 0)), ""
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		values := bindings.Values{V2: bindings.V2{URI: "http://h:1/" + text, CACertificate: text}}
		if got := renderOne("{path}|{ca_certificate}|"+bindings.Literal(text), values); got != "/"+text+"|"+text+"|"+text {
			t.Fatalf("%q became %q", text, got)
		}
	}
}
