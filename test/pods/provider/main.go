// Command provider stands in for an app that others depend on. It answers in
// the clear on ports 8000 and 9000, and over TLS on 8443.
package main

import (
	"crypto/tls"
	"fmt"
	"log"
	"net/http"
	"time"
)

// One file has the certificate and its key, so that both change at once.
const pemFile = "/tls/tls.pem"

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "rbac at ", r.Host) })
	http.HandleFunc("/headers", headers)
	http.HandleFunc("/api/rbac/headers", headers)
	http.HandleFunc("/events", events)
	for _, address := range []string{":8000", ":9000"} {
		go func() { log.Fatal(http.ListenAndServe(address, nil)) }()
	}
	server := http.Server{Addr: ":8443", TLSConfig: &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(pemFile, pemFile)
		return &certificate, err
	}}}
	log.Fatal(server.ListenAndServeTLS("", ""))
}

// headers answers with the address that was called, and the request's headers.
func headers(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(w, "rbac listening at", r.Context().Value(http.LocalAddrContextKey))
	r.Header.Del("Authorization") // keeps tokens out of the test's log
	_ = r.Header.Write(w)         // the caller has gone
}

// events sends one event a second, for longer than the 15 s that Envoy allows by default.
func events(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range 20 {
		fmt.Fprintf(w, "data: %d\n\n", i)
		_ = http.NewResponseController(w).Flush() // the caller has gone
		time.Sleep(time.Second)
	}
}
