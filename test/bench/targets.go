package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// targets measures the broker's check of each move's remote address, for 20 moves and for 200.
func (b *bench) targets() error {
	for _, moves := range []int{20, 200} {
		if err := b.checkTargets(moves); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) checkTargets(moves int) error {
	var checked atomic.Int64
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { checked.Add(1) }))
	defer remote.Close()
	var yaml strings.Builder
	for i := range moves {
		fmt.Fprintf(&yaml, `---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: app%d, namespace: platform}, spec: {deployments: [{name: api, public: {port: 8000}}]}}
---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: app%[1]d, namespace: eu}, spec: {remote: {cluster: eu}, deployments: [{name: api, hostname: 127.0.0.1, public: {port: %d}}]}}
`, i, remote.Listener.Addr().(*net.TCPAddr).Port)
	}
	dir, err := b.scratch()
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "apps.yaml"), []byte(yaml.String()), 0o600)
	}
	if err != nil {
		return err
	}
	began := time.Now()
	s, err := b.start(depbroker, &platform{manifests: dir}, "--key-file="+filepath.Join(b.dir, "key"), "--check-targets")
	if err != nil {
		return err
	}
	defer s.stop()
	// No target is checked twice within three seconds.
	for checked.Load() < int64(moves) {
		if time.Sleep(time.Millisecond); time.Since(began) > time.Minute {
			return fmt.Errorf("only %d of %d targets were checked", checked.Load(), moves)
		}
	}
	took, span := time.Since(began), 6*b.span // two periods of the check
	time.Sleep(b.span)
	before, err := s.processorTime()
	time.Sleep(span)
	after, errAfter := s.processorTime()
	b.report.figure(fmt.Sprint("checking the targets of ", moves, " moves"),
		fmt.Sprintf("all within %s of a start, and then %.1f%% of a core", milliseconds(took), 100*(after-before).Seconds()/span.Seconds()))
	return errors.Join(err, errAfter)
}
