// Package server runs a broker as a process: it listens, follows changes to
// the manifests, the cluster, the peers and the certificates, logs what each load found, and stops cleanly.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/depbroker/depbroker/broker"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/auth/tokens"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/web/admission"
)

const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = 30 * time.Second
	writeTimeout      = 60 * time.Second // what OSB platforms wait by default
	idleTimeout       = 2 * time.Minute
	stopTimeout       = 20 * time.Second // Kubernetes kills a pod 30 s after SIGTERM
	maxHeaderBytes    = 128 << 10        // past the broker's own limit, so that it can say so
)

// Config is what Run needs.
type Config struct {
	Listen string
	Loader *source.Loader
	// These are optional.
	Cluster                 *Cluster
	CAFile                  string
	CAOptional              bool // a CAFile that can't be used is reported, and doesn't stop the start
	TLSCertFile, TLSKeyFile string
	// Network shapes NetworkPolicies. Run gives it the Services.
	Network isolation.Network
	// Broker takes its catalog and policies from Loader. It needs a Logger.
	Broker broker.Config
	// Ready, if set, is told the broker's URL once it accepts connections.
	Ready func(url string)
}

// A job runs beside the HTTP server until ctx ends. An error stops the process.
type job func(context.Context) error

// inputs are what must be readable before anything is made.
type inputs struct {
	began       time.Time
	ca          *fileInput[certs.Bundle]
	certificate *fileInput[tls.Certificate]
}

func (c Config) read() (in inputs, err error) {
	in.began = time.Now()
	if _, err = c.Loader.Load(); err != nil {
		return in, err
	}
	if in.ca, err = readInput(caInput, c.readCA, c.CAFile); err != nil && !c.CAOptional {
		return in, err
	}
	in.certificate, err = readInput(certificateInput, c.readKeyPair, c.TLSCertFile, c.TLSKeyFile)
	return in, err
}

// Run serves until ctx ends, then finishes the requests under way and closes
// the store.
func Run(ctx context.Context, config Config) (err error) {
	in, err := config.read()
	if err != nil {
		return err
	}
	// Listening comes first, so that a port in use leaves no data folder behind.
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; pass another address with --listen", err)
	}
	defer listener.Close()
	listener = withBudget(listener, budgetBytes, config.Broker.Logger)
	b, err := config.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	notebook, err := config.Cluster.recall(ctx, b)
	if err != nil {
		return err
	}
	book, err := peers.OpenBook(ctx, notebook)
	if err != nil {
		return err
	}
	lifecycle.Of(b).Book = book
	config.Loader.Import(book.Offers())
	if err := config.Loader.Recall(ctx, book.Hide(notebook)); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	r := &reloader{
		log: config.Broker.Logger, broker: b, problems: map[string]catalog.Problems{},
		stopping: ctx.Done(), fail: func(err error) { group.Go(func() error { return err }) },
	}
	config.Network.Service = r.findService
	lifecycle.Of(b).Network = config.Network
	jobs, err := config.start(r, in)
	if err != nil {
		return err
	}
	url := "http://" + localAddress(listener.Addr())
	if in.certificate != nil {
		url = "https://" + localAddress(listener.Addr())
		current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.certificate.Load(), nil }
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: current})
	}
	if config.Ready != nil {
		config.Ready(url)
	}
	r.log.InfoContext(ctx, "listening", "url", url, "address", listener.Addr().String())
	for _, job := range jobs {
		group.Go(func() error { return job(ctx) })
	}
	group.Go(func() error { return watchStore(ctx, b, r.log) })
	group.Go(func() error { return serve(ctx, listener, releasingPeers(ctx, config.handler(b)), r.log) })
	return group.Wait()
}

// open leaves the broker without a catalog, and so not ready.
func (c Config) open(ctx context.Context) (*broker.Broker, error) {
	if c.Cluster == nil {
		return broker.Open(ctx, c.Broker)
	}
	reviewer, err := tokens.NewReviewer(c.Cluster.Config, c.Broker.Logger)
	if err != nil {
		return nil, err
	}
	c.Broker.ReviewToken = reviewer.Review
	return broker.Open(ctx, c.Broker)
}

// handler adds the webhook to a broker on Kubernetes. A ServeMux would redirect
// the paths that the broker serves as they are.
func (c Config) handler(b *broker.Broker) http.Handler {
	if c.Cluster == nil {
		return b
	}
	webhook := admission.New(c.Cluster.Dependencies)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/admission" {
			webhook.ServeHTTP(w, r)
		} else {
			b.ServeHTTP(w, r)
		}
	})
}

// start puts the inputs in service, and returns the jobs that keep them current.
func (c Config) start(r *reloader, in inputs) (jobs []job, err error) {
	if c.Cluster != nil {
		jobs = c.Cluster.jobs(r, c.Loader)
	} else {
		if err := r.loadFirst(c.Loader, in.began); err != nil {
			return nil, err
		}
		jobs = append(jobs, func(ctx context.Context) error {
			c.Loader.Watch(ctx, r.reloadCatalog)
			return nil
		})
	}
	jobs = append(jobs, c.importing(r))
	add := func(follow job, failure error) { jobs, err = append(jobs, follow), errors.Join(err, failure) }
	if in.ca != nil {
		add(in.ca.start(r, r.useCA))
	}
	if in.certificate != nil {
		add(in.certificate.start(r, r.useCertificate))
	}
	return jobs, err
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:                      handler,
		ReadHeaderTimeout:            readHeaderTimeout,
		ReadTimeout:                  readTimeout,
		WriteTimeout:                 writeTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		ConnState:                    followRequests,
		ConnContext:                  endWithConnection,
		DisableGeneralOptionsHandler: true, // its reply is not JSON
		ErrorLog:                     slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	log.Info("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		log.Warn("cutting off unfinished requests", "error", err)
	}
	return nil
}

// localAddress gives one by which this machine reaches a listener, also one
// that listens on every interface.
func localAddress(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	}
	return addr.String()
}
