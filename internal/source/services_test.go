package source

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
)

func TestJoinedServicesHaveOneRouting(t *testing.T) {
	const host, plain = "depbroker.dev/hostname: wiki.example.com", "ports: [{port: 80}]"
	service := func(second int64, name, spec, annotations string) *Object {
		return live(second, "Service pub-a/"+name, spec, "labels: {depbroker.dev/app: wiki}", "annotations: {"+annotations+"}")
	}
	for name, c := range map[string]struct {
		older, newer *Object
		want         *catalog.Routing
		problem      string
	}{
		"the newer has the hostname": {
			service(1, "db", plain, ""), service(2, "web", plain, host+", depbroker.dev/deployment: web"),
			&catalog.Routing{Hostname: "wiki.example.com", Deployment: "web"}, "",
		},
		"only a TLS port": {
			service(1, "db", plain, ""), service(2, "web", "ports: [{name: https, port: 443}]", host),
			&catalog.Routing{Hostname: "wiki.example.com", Deployment: "web", Routes: []catalog.Route{{Path: "/", Port: 443}}}, "",
		},
		"both have one": {
			service(1, "db", plain, host), service(2, "web", plain, `depbroker.dev/hostname: web.example.com, depbroker.dev/enforce-at-gateway: "true"`),
			&catalog.Routing{Hostname: "wiki.example.com", Deployment: "db", EnforceAtGateway: true},
			"Service web: metadata.annotations[depbroker.dev/hostname]: is ignored, because an app's routes lead to one Service, and the older db has",
		},
		"one names the other": {
			service(1, "db", plain, ""), service(2, "web", plain, host+", depbroker.dev/deployment: db"),
			nil, `Service web: metadata.annotations[depbroker.dev/deployment]: is "db", but the gateway leads to the Service that has`,
		},
		"headless, with two port numbers": {
			service(1, "db", plain, ""), service(2, "web", "clusterIP: None, ports: [{port: 80, targetPort: 8000}]", host),
			nil, "Service web: metadata.annotations[depbroker.dev/hostname]: the Service is headless",
		},
	} {
		t.Run(name, func(t *testing.T) {
			clusterLoader(t, "# none").Apply([]*Object{c.newer, c.older}, func(r Result, err error) {
				must(t, err)
				if diff := cmp.Diff(c.want, r.Catalog.Offering("pub-a", "wiki").App().Routing); diff != "" {
					t.Error(diff)
				}
				if got := r.HeldBack.Error() + r.Warnings.Error(); !strings.Contains(got, c.problem) || c.problem == "" && got != "" {
					t.Errorf("got the problems %q, want %q", got, c.problem)
				}
			})
		})
	}
}

func TestAServiceInFilesAndInTheClusterIsOneApp(t *testing.T) {
	const label = "labels: {depbroker.dev/app: geo}"
	for namespace, want := range map[string][]string{
		"pub-a": {"api http://api.pub-a.svc:81", "next http://next.pub-a.svc:80"}, // the cluster has the port that calls reach
		"team":  {"api http://api.team.svc:80", "next http://next.team.svc:80"},   // only the operator may publish it
	} {
		file := func(name string) string {
			return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + ", namespace: " + namespace + ", " + label + "}, spec: {ports: [{port: 80}]}}\n"
		}
		r := apply(t, clusterLoader(t, file("api")+file("next")), namespace+"/geo:Cluster", []State{Current}, live(1, "Service "+namespace+"/api", "ports: [{port: 81}]", label))
		if diff := cmp.Diff(want, uris(r.Catalog)); diff != "" {
			t.Error(diff)
		}
	}
}
