package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The app that is asked about is moving, and has the same dependents in every store.
const (
	movingApp = `{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: moving, namespace: platform}, spec: {deployments: [{name: api, public: {port: 8000, tlsPort: 8443}}]}}
---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: moving, namespace: eu}, spec: {remote: {cluster: eu, serves: [ns0/*]}, deployments: [{name: api, hostname: moving.example.com, public: {tlsPort: 443}}]}}
`
	movingDependents = 100
	otherApps        = 499
)

// crowd writes the nth line of a backup. Each consumer has ten bindings, and one in
// twenty is a bundle's, of three apps.
func crowd(w io.Writer, n int) { crowdUnder(fmt.Sprint("ns", n/10%namespaces), w, n) }

func crowdUnder(base string, w io.Writer, n int) {
	apps := []string{fmt.Sprint("app", n%otherApps), fmt.Sprint("app", (n+1)%otherApps), fmt.Sprint("app", (n+2)%otherApps)}
	if n < movingDependents {
		apps[0] = "moving"
	}
	instance := fmt.Sprintf(`"app":%q,"plan":"api","parameters":{"consumer":"consumer%d"}`, apps[0], n/10)
	delivery := deliveryOf(apps[0])
	if n%20 == 0 {
		var endpoints, given []string
		for _, app := range apps {
			given = append(given, fmt.Sprintf(`{"app":%q,"side":"local"}`, app))
			endpoints = append(endpoints, fmt.Sprintf(`{"app":%q,"name":"api","hostname":"%[1]s-api.platform.svc","port":8000,"tlsPort":8443}`, app))
		}
		instance = fmt.Sprintf(`"app":"dependency-bundle","plan":"default","parameters":{"consumer":"consumer%d","dependencies":["%s"]}`, n/10, strings.Join(apps, `","`))
		delivery = fmt.Sprintf(`{"credentials":{"cdappconfig.json":%q},"apps":[%s]}`, `{"endpoints":[`+strings.Join(endpoints, ",")+`]}`, strings.Join(given, ","))
	}
	fmt.Fprintf(w, `{"base":%[5]q,"id":%[2]q,"instance":{"namespace":"ns%[1]d",%[3]s},"bindings":[{"id":%[2]q,"binding":{"delivered":%[4]s}}]}`+"\n",
		n/10%namespaces, id(uint64(n)), instance, delivery, base)
}

func get(path string) load {
	return load{clients: 1, count: 1, status: http.StatusOK, request: func(buffer []byte, s *server, _ int) []byte {
		return fmt.Appendf(buffer, "GET %s HTTP/1.1\r\nHost: broker\r\nAuthorization: %s\r\n\r\n", path, s.authorization)
	}}
}

// questions asks about one app beside few bindings to other apps, and beside ten times
// as many. Then it asks the larger broker for whole graphs.
func (b *bench) questions() error {
	p, err := b.newPlatform(otherApps, 0, false, nil)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(p.manifests, "moving.yaml"), []byte(movingApp), 0o600); err != nil {
		return err
	}
	few := 10_000 / b.shrink
	var servers [2]*server
	var shared [2]*server // whose instances are all on /
	for i, others := range []int{few, 10 * few} {
		if servers[i], err = b.startRestored(p, movingDependents+others, crowd); err != nil {
			return err
		}
		defer servers[i].stop()
		if shared[i], err = b.startRestored(p, movingDependents+others, func(w io.Writer, n int) { crowdUnder("", w, n) }); err != nil {
			return err
		}
		defer shared[i].stop()
		shared[i].namespaced = false
	}
	sizes := fmt.Sprintf("from %s bindings to other apps to %s", grouped(float64(few)), grouped(float64(10*few)))
	compare := func(name string, servers [2]*server, rounds int, ask func(*server) (time.Duration, error)) error {
		var times [2][]time.Duration
		for range rounds {
			for i, s := range servers {
				took, err := ask(s)
				if err != nil {
					return err
				}
				times[i] = append(times[i], took)
			}
		}
		small, large := median(times[0]), median(times[1])
		b.report.figure(name+", "+sizes, fmt.Sprintf("%.2f × the time (%s, %s)", large.Seconds()/small.Seconds(), milliseconds(small), milliseconds(large)))
		return nil
	}
	once := func(path string) func(*server) (time.Duration, error) {
		return func(s *server) (time.Duration, error) {
			sample, err := get(path).run(s)
			return sample.p99, err
		}
	}
	afterAWrite := func(path string) func(*server) (time.Duration, error) {
		return func(s *server) (time.Duration, error) {
			if _, err := (load{clients: 1, count: 1, request: provision.request, status: http.StatusCreated}).run(s); err != nil {
				return 0, err
			}
			return once(path)(s)
		}
	}
	const dependents = "/admin/v1/apps/moving/dependents"
	rounds := 10 * b.rounds
	err = errors.Join(
		compare("the first `dependents` after a start", servers, 1, once(dependents)),
		// A scrape that had to do this would rest afterwards, and repeat its answer.
		compare("the first count of stale bindings after a reload", servers, 1, once("/admin/v1/status")),
		compare("`dependents`", servers, rounds, once(dependents)),
		compare("an app's page", servers, rounds, once("/console/apps/moving")),
		compare("`moves APP`", servers, rounds, once("/admin/v1/apps/moving/move")),
		compare("a `/metrics` scrape", servers, rounds, once("/metrics")),
		compare("`dependents` just after a write in one of 100 namespaces", servers, rounds, afterAWrite(dependents)),
		compare("`dependents` just after a write, with all instances on `/`", shared, rounds, afterAWrite(dependents)),
		compare("the count of stale bindings just after a write there", shared, rounds, afterAWrite("/admin/v1/status")),
	)
	if err != nil {
		return err
	}

	graphs := get("/admin/v1/graph")
	graphs.clients, graphs.count = 4, 4
	for range b.rounds {
		if _, err := graphs.run(servers[1]); err != nil {
			return err
		}
	}
	peak, err := servers[1].peakMiB()
	b.report.figure(fmt.Sprintf("four whole graphs at once, at %s bindings", grouped(float64(10*few))), fmt.Sprintf("%.0f MiB resident at most", peak))
	return err
}
