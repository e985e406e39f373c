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
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/controller/namespaces"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/install"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/peers/importer"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/web"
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
	Listen  string
	Sources source.Options
	Broker  core.Config // it needs a Log
	CAPath  string      // where consumers find the CA
	// These are optional.
	Cluster                 *Cluster
	CAFile                  string
	CAOptional              bool // a CAFile that can't be used is reported, and doesn't stop the start
	TLSCertFile, TLSKeyFile string
	TLSCAFile               string // the CA behind that certificate
	Install                 *install.Install
	// PeersListen is an address that serves /peers/ alone, with PeersPlain without TLS.
	PeersListen string
	PeersPlain  bool
	// CheckTargets has the broker call the remote half of each move, before it moves a consumer there.
	CheckTargets bool
	// Network shapes NetworkPolicies. Run gives it the Services.
	Network isolation.Network

	// Ready, if set, is told the broker's URL once it accepts connections.
	Ready func(url string)
}

// A job runs beside the HTTP server until ctx ends. An error stops the process.
type job func(context.Context) error

// Run serves until ctx ends, then finishes the requests under way and closes
// the store.
func Run(ctx context.Context, config Config) (err error) {
	if config.Install.Keeps(install.TLS) {
		if err := config.Install.FetchTLS(ctx); err != nil {
			return err
		}
	}
	if config.Install.Keeps(install.Key) {
		config.Broker.KeySecret = config.Install
	}
	// The files are checked and the port is taken first, so that a mistake leaves no data folder behind.
	ca := &fileValue[certs.Bundle]{paths: []string{config.CAFile}, parse: config.readCA}
	certificate := &fileValue[tls.Certificate]{paths: []string{config.TLSCertFile, config.TLSKeyFile}, parse: config.readKeyPair}
	first := inputs{files: source.NewLoader(config.Sources).Read(nil), ca: ca.first(), certificate: certificate.first()}
	if err := config.check(ctx, first); err != nil {
		return err
	}
	listener, err := listen(config.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	var door net.Listener
	if config.PeersListen != "" {
		if door, err = net.Listen("tcp", config.PeersListen); err != nil {
			return fmt.Errorf("--peers-listen: %w", err)
		}
		defer door.Close()
	}

	b, err := core.Open(ctx, config.Broker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	group, ctx := errgroup.WithContext(ctx)
	l := config.newLoop(b, first)
	if err := l.recall(ctx); err != nil {
		return err
	}
	site, jobs, err := config.assemble(ctx, l)
	if err != nil {
		return err
	}
	retry, err := l.step(ctx)
	if err != nil {
		return err
	}

	listener = config.announce(ctx, b, withBudget(listener, budgetBytes, b.Log))
	jobs = append(jobs,
		always(l.watchFiles),
		always(func(ctx context.Context) { ca.follow(ctx, l, func(in *inputs) *reread[certs.Bundle] { return &in.ca }) }),
		always(func(ctx context.Context) {
			certificate.follow(ctx, l, func(in *inputs) *reread[tls.Certificate] { return &in.certificate })
		}),
		func(ctx context.Context) error { return l.run(ctx, retry) },
		serveSite(listener, site, b.Log),
	)
	if door != nil {
		if door = withBudget(door, budgetBytes, b.Log); !config.PeersPlain {
			door = config.withTLS(b, door)
		}
		jobs = append(jobs, serveSite(door, site.PeerDoor(), b.Log))
	}
	if config.Install != nil {
		jobs = append(jobs, func(ctx context.Context) error { return config.Install.Run(ctx, b.Key) })
	}
	if config.CheckTargets {
		jobs = append(jobs, always(l.checkTargets))
	}
	if config.Broker.DatabaseURL == "" {
		jobs = append(jobs, func(ctx context.Context) error { return watchStoreFile(ctx, b) })
	}
	for _, job := range jobs {
		group.Go(func() error { return job(ctx) })
	}
	return group.Wait()
}

// always makes a job of work that can't fail.
func always(work func(context.Context)) job {
	return func(ctx context.Context) error {
		work(ctx)
		return nil
	}
}

// check finds the mistakes that no cluster, peer or store could mend.
func (c Config) check(ctx context.Context, first inputs) error {
	trial := source.Inputs{Files: first.files}
	if c.Cluster != nil {
		trial.Cluster = &source.Cluster{}
	}
	_, err := source.NewLoader(c.Sources).Load(ctx, trial)
	if err == nil && !c.CAOptional {
		err = first.ca.err
	}
	if err == nil {
		err = first.certificate.err
	}
	return err
}

// assemble makes all that reads the broker's snapshots: the HTTP routes, the importer and the controllers.
func (c Config) assemble(ctx context.Context, l *loop) (_ *web.Site, jobs []job, err error) {
	b := l.broker
	site := web.Options{Stopping: ctx.Done(), CAFile: c.TLSCAFile, Cluster: query.Cluster{Network: c.Network}}
	site.Cluster.Network.Service = func(_ context.Context, ref isolation.Ref) (*isolation.Service, error) {
		return b.Current.Load().Services.Find(ref), nil
	}
	asker := &importer.Importer{Broker: b, Replicated: c.Broker.DatabaseURL != ""}
	if c.Cluster != nil {
		jobs, err = c.Cluster.connect(ctx, l, &site, asker)
	}
	if err == nil && b.Tenants == nil {
		err = namespaces.DeleteNotes(ctx, b.Store)
	}
	return broker.Mount(web.New(b, site)), append(jobs, always(asker.Run)), err
}

// announce says where the broker listens, and adds TLS if it has a certificate.
func (c Config) announce(ctx context.Context, b *core.Broker, listener net.Listener) net.Listener {
	url := "http://" + localAddress(listener.Addr())
	if c.TLSCertFile != "" {
		url = "https://" + localAddress(listener.Addr())
	}
	if c.Ready != nil {
		c.Ready(url)
	}
	b.Log.InfoContext(ctx, "listening", "url", url, "address", listener.Addr().String())
	return c.withTLS(b, listener)
}

func (c Config) withTLS(b *core.Broker, listener net.Listener) net.Listener {
	if c.TLSCertFile == "" {
		return listener
	}
	current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return b.Current.Load().Certificate, nil }
	return tls.NewListener(listener, &tls.Config{GetCertificate: current})
}

func serveSite(listener net.Listener, site http.Handler, log *slog.Logger) job {
	return func(ctx context.Context) error {
		return serve(ctx, listener, &http.Server{Handler: site, ReadTimeout: readTimeout, WriteTimeout: writeTimeout}, log)
	}
}

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; pass another address with --listen", err)
	}
	return listener, nil
}

// serve gives a server the settings that the broker and the gate share, and runs it until ctx ends.
func serve(ctx context.Context, listener net.Listener, server *http.Server, log *slog.Logger) error {
	server.ReadHeaderTimeout, server.IdleTimeout, server.MaxHeaderBytes = readHeaderTimeout, idleTimeout, maxHeaderBytes
	server.ConnState, server.ConnContext = followRequests, endWithConnection
	server.DisableGeneralOptionsHandler = true // its reply is not JSON
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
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
