package main

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

var gateIsReady = regexp.MustCompile(`"msg":"the gate has its rules".*"apps":(\d+)`)

// gate measures one gate process: its rate for tokens that it has seen, its memory, and
// its memory again after forged tokens.
func (b *bench) gate() (err error) {
	f := fleet{apps: max(1, 1000/b.shrink), namespaces: max(1, 10_000/b.shrink)}
	if f.key, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
		return err
	}
	seen, err := f.checks(2 * f.namespaces)
	if err != nil {
		return err
	}
	api := f.apiServer()
	defer api.Close()
	gate, err := b.startGate(api.URL)
	if err != nil {
		return err
	}
	defer gate.stop()
	if _, err := gate.awaitLog(gateIsReady, 1); err != nil {
		return err
	}
	if _, err := seen.run(gate); err != nil {
		return err
	}
	name := fmt.Sprintf("the gate, %s apps and %s namespaces", grouped(float64(f.apps)), grouped(float64(f.namespaces)))
	if err := b.gateRate(name, gate, seen); err != nil {
		return err
	}

	signature, err := f.sign("another token")
	if err != nil {
		return err
	}
	// Each is new, and only its signature is wrong, so the gate does all its work for it.
	forged := 0
	junk := load{clients: 16, count: 5 * f.namespaces, status: http.StatusUnauthorized, request: func(buffer []byte, _ *server, n int) []byte {
		unsigned, app := f.unsigned(seen.count + forged + n)
		return appendCheck(buffer, app, unsigned+"."+signature)
	}}
	for label := name; ; label = name + ", after " + grouped(float64(forged)) + " forged tokens" {
		peak, err := gate.peakMiB()
		if err != nil {
			return err
		}
		own, err := gate.statusMiB("RssAnon")
		if err != nil {
			return err
		}
		b.report.figure(label, fmt.Sprintf("%.0f MiB resident at most, and %.0f MiB without the executable's pages", peak, own))
		if forged == 2*junk.count {
			return nil
		}
		if _, err := junk.run(gate); err != nil {
			return err
		}
		forged += junk.count
	}
}

func (b *bench) startGate(apiServer string) (*server, error) {
	dir, err := b.scratch()
	if err != nil {
		return nil, err
	}
	kubeconfig := fmt.Appendf(nil, `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": "default"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`, apiServer)
	if err := os.WriteFile(filepath.Join(dir, "kubeconfig"), kubeconfig, 0o600); err != nil {
		return nil, err
	}
	return start(depbroker, dir, "env", "KUBECONFIG=kubeconfig", b.binary, "gate", "--listen", "127.0.0.1:0")
}

// checks returns a load that asks once about each of some pods' tokens.
func (f fleet) checks(pods int) (load, error) {
	requests := make([][]byte, pods)
	for n := range requests {
		unsigned, app := f.unsigned(n)
		signature, err := f.sign(unsigned)
		if err != nil {
			return load{}, err
		}
		requests[n] = appendCheck(nil, app, unsigned+"."+signature)
	}
	return load{clients: 16, count: pods, status: http.StatusOK, request: func(buffer []byte, _ *server, n int) []byte {
		return append(buffer, requests[n%pods]...)
	}}, nil
}

// appendCheck sends what Traefik's ForwardAuth does.
func appendCheck(buffer []byte, app int, token string) []byte {
	return fmt.Appendf(buffer, "GET /check/platform/app%d HTTP/1.1\r\nHost: gate\r\nUser-Agent: Go-http-client/1.1\r\nAuthorization: Bearer %s\r\n"+
		"X-Forwarded-For: 10.0.0.1\r\nX-Forwarded-Host: app%[1]d.example.com\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Port: 443\r\n"+
		"X-Forwarded-Proto: https\r\nX-Forwarded-Uri: /api/v1/access\r\nAccept-Encoding: gzip\r\n\r\n", app, token)
}

// gateRate sends the same requests to the gate and to a server that always says 200.
func (b *bench) gateRate(name string, gate *server, seen load) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := b.scratch()
	if err != nil {
		return err
	}
	plain, err := start(alwaysOK, dir, self, "serve", alwaysOK, os.DevNull)
	if err != nil {
		return err
	}
	defer plain.stop()
	var contenders []contender
	busy := map[*server][]time.Duration{}
	for _, s := range []*server{gate, plain} {
		contenders = append(contenders, contender{s.name, func() (sample, error) {
			before, err := s.processorTime()
			if err != nil {
				return sample{}, err
			}
			measured, err := seen.run(s)
			if err != nil {
				return sample{}, err
			}
			after, err := s.processorTime()
			busy[s] = append(busy[s], (after-before)/time.Duration(seen.count))
			return measured, err
		}})
	}
	results, err := b.alternate(contenders)
	if err != nil {
		return err
	}
	b.report.alone(name, results)
	b.report.figure(name+", tokens that it has seen", fmt.Sprintf("%.2f × the rate of a server that always says 200 (processor time for each: %.1f µs, %.1f µs)",
		results[0].rate/results[1].rate, median(busy[gate]).Seconds()*1e6, median(busy[plain]).Seconds()*1e6))
	return nil
}
