package test

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestServingCertificateIsReloaded(t *testing.T) {
	w, old, next := harness.New(t), harness.NewCA(t, "old"), harness.NewCA(t, "next")
	w.Write("tls.crt", old.ServerPEM)
	w.Write("tls.key", old.ServerKeyPEM)
	b := w.Serve("--example", "--tls-cert-file", "tls.crt", "--tls-key-file", "tls.key")
	b.Trust(old.PEM)
	b.Client("shop").Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusOK)

	// A certificate without its key is a broken change.
	w.Write("tls.crt", next.ServerPEM)
	b.Await("the reload to fail", func() bool { return b.Metric("depbroker_reload_success") == 0 })
	b.Trust(old.PEM) // on a new connection
	b.AwaitReady()

	w.Write("tls.key", next.ServerKeyPEM)
	b.Await("the new certificate", func() bool {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(b.URL, "https://"), harness.Trusting(t, next.PEM).TLSClientConfig)
		return err == nil && conn.Close() == nil
	})
}
