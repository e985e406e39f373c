package addresses

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// written puts a question mark after a doubtful address.
func written(found iter.Seq[Address]) string {
	var all []string
	for a := range found {
		all = append(all, a.Service.String()+map[bool]string{true: "?"}[a.Doubtful])
	}
	return strings.Join(all, " ")
}

func TestOnlyAddressesAreFound(t *testing.T) {
	for _, c := range []struct{ variable, text, want string }{
		{"A", "http://rbac", "shop/rbac"},
		{"A", "https://RBAC.platform:8443/api?x=y#z", "platform/rbac"},
		{"A", "rbac:8000", "shop/rbac"},
		{"A", "rbac:$(PORT)", "shop/rbac"},
		{"A", "rbac.platform", "platform/rbac?"},
		{"A", "rbac.platform.svc", "platform/rbac"},
		{"A", "rbac.platform.svc.cluster.local.:80", "platform/rbac"},
		{"A", "db-0.db.platform.svc.cluster.local", "platform/db"},
		{"A", "postgres://audit:1234@db/orders", "shop/db"},
		{"A", "postgres://audit:4x/y#z@db:5432/orders", "shop/db"},
		{"A", "http://rbac:80/users/a@db http://audit:$(PORT)/@db", "shop/rbac shop/audit"},
		{"A", "jdbc:postgresql://db.data:5432/orders", "data/db"},
		{"A", "root:secret@tcp(db:3306)/orders", "shop/db"},
		{"A", "dns:///rbac:9000", "shop/rbac"},
		{"A", "a:9092,b.data:9092; c.data.svc", "shop/a data/b data/c"},
		{"A", `{"host": "rbac", "name": "audit", "also":["http://a","b:80"]}`, "shop/rbac shop/a shop/b"},
		{"A", "${RBAC:-rbac.platform.svc} TCP:db:5432", "platform/rbac shop/db"},
		{"", "serve --rbac=http://rbac:8000 --audit audit.platform.svc", "shop/rbac platform/audit"},
		{"", "--db-host db migrate --hosts=a,b --name rbac", "shop/db shop/a shop/b"},
		{"", "-Dserver.port=80 -Drbac.host=rbac log.level=debug", "shop/rbac"},
		{"RBAC_HOST", "rbac", "shop/rbac"},
		{"PGHOST", "db.data", "data/db"},
		{"DB_HOST_REPLICA", "db", "shop/db"},
		{"peerAddresses", "a b", "shop/a shop/b"},

		{"APP_NAME", "rbac", ""},
		{"OTEL_SERVICE_NAME", "rbac", ""},
		{"OBSERVER", "rbac", ""},
		{"", "rbac --rbac=rbac --role rbac:admin", ""},
		{"A", "/etc/rbac.d/rbac:80 main.py example.com 1.2 12:30", ""},
		{"A", "file:///rbac s3://rbac/key unix://rbac", ""},
		{"URL", "https://rbac.platform.example.com/rbac.platform.svc", ""},
		{"URL", "http://rbac.platform.svc.example.com", ""},
		{"HOST", "localhost:80 0.0.0.0 10.0.0.1:80 [::1]:80", ""},
		{"HOST", "", ""},
	} {
		if diff := cmp.Diff(c.want, written(Find("shop", c.variable, c.text))); diff != "" {
			t.Errorf("%s=%s (-want +got):\n%s", c.variable, c.text, diff)
		}
	}
}

func TestAContainersVariablesAreFilledIn(t *testing.T) {
	c := &corev1.Container{
		Command: []string{"cart", "--db-host"}, Args: []string{"db", "--audit=http://$(NAME).platform:$(UNKNOWN)"},
		Env: []corev1.EnvVar{
			{Name: "NAME", Value: "audit"},
			{Name: "HERE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}},
			{Name: "RBAC", Value: "rbac.$(HERE).svc"},
			{Name: "V0", Value: "x"},
		},
	}
	for i := range 100 { // each is twice as long as the last
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("V", i+1), Value: fmt.Sprintf("$(V%d)$(V%[1]d)", i)})
	}
	if diff := cmp.Diff("shop/rbac shop/db platform/audit", written(InContainer("shop", c))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
