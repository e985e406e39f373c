package broker_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/depbroker/depbroker/broker"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	apps, err := catalog.New(catalog.Config{Apps: []catalog.App{{
		Name: "rbac", Namespace: "platform",
		Deployments: []catalog.Deployment{{Name: "service", Public: &catalog.Ports{TLSPort: 8443}}},
	}}})
	check(err)
	policies, err := filters.New(filters.Policy{
		Name: "lab", Namespaces: []string{"lab"}, Blacklist: []filters.Entry{{Pattern: "rbac"}},
	})
	check(err)
	dir, err := os.MkdirTemp("", "depbroker")
	check(err)

	b, err := broker.Open(context.Background(), broker.Config{
		Catalog: apps, Policies: policies, DataDir: dir, Logger: slog.New(slog.DiscardHandler),
	})
	check(err)
	site := http.NewServeMux()
	site.Handle("/osb/", http.StripPrefix("/osb", b))

	request := httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/osb/namespaces/lab/v2/catalog", nil)
	request.SetBasicAuth("lab", b.Password("lab"))
	request.Header.Set("X-Broker-API-Version", "2.17")
	reply := httptest.NewRecorder()
	site.ServeHTTP(reply, request)
	fmt.Println(reply.Body)

	check(b.Close())
	check(os.RemoveAll(dir))
	// Output: {"services":[]}
}
