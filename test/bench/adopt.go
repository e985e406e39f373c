package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// adoption times the whole commands adopt and validate on the same files. Each workload has a
// Service, and calls three others.
func (b *bench) adoption() error {
	var times [2]map[string]time.Duration
	sizes := [2]int{max(10, 1000/b.shrink), max(100, 10_000/b.shrink)}
	for i, size := range sizes {
		dir, err := b.scratch()
		for n := 0; n < size && err == nil; n++ {
			err = os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".yaml")), fmt.Appendf(nil, plainWorkload, n, (n+1)%size, (n+7)%size, n/2), 0o600)
		}
		rounds := map[string][]time.Duration{}
		for round := 0; round < 2*b.rounds && err == nil; round++ {
			command, began := []string{"adopt", "validate"}[round%2], time.Now()
			err = exec.CommandContext(context.Background(), b.binary, command, "--manifests", dir, "--default-namespace", "shop").Run()
			rounds[command] = append(rounds[command], time.Since(began))
		}
		if err != nil {
			return err
		}
		times[i] = map[string]time.Duration{"adopt": median(rounds["adopt"]), "validate": median(rounds["validate"])}
	}
	took := times[1]["adopt"].Seconds()
	b.report.figure(fmt.Sprintf("`adopt`, %s workloads and as many Services", grouped(float64(sizes[1]))), fmt.Sprintf("%.1f × the time of `validate`, and %.1f × that of %s (%.1f s)",
		took/times[1]["validate"].Seconds(), took/times[0]["adopt"].Seconds(), grouped(float64(sizes[0])), took))
	return nil
}

const plainWorkload = `apiVersion: v1
kind: Service
metadata:
  name: app%[1]d
spec:
  selector:
    app: app%[1]d
  ports:
    - name: http
      port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app%[1]d
spec:
  selector:
    matchLabels:
      app: app%[1]d
  template:
    metadata:
      labels:
        app: app%[1]d
    spec:
      containers:
        - name: server
          image: example.com/app%[1]d:1.0
          args: ["--log-level=info"]
          ports:
            - containerPort: 8080
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
          readinessProbe:
            httpGet:
              path: /healthz
              port: 8080
          env:
            - name: PORT
              value: "8080"
            - name: NEXT_ADDR
              value: app%[2]d:8080
            - name: OTHER_URL
              value: http://app%[3]d.shop.svc:8080/api
            - name: DB_HOST
              value: app%[4]d
            - name: DB_PORT
              value: "8080"
`
