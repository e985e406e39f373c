// Package server runs a broker as a process: it listens, follows changes to
// the manifests and the CA, logs what each load found, and stops cleanly.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/depbroker/depbroker/broker"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/certs"
	"github.com/depbroker/depbroker/internal/source"
)

const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = 30 * time.Second
	writeTimeout      = 60 * time.Second // what OSB platforms wait by default
	idleTimeout       = 2 * time.Minute
	stopTimeout       = 20 * time.Second // Kubernetes kills a pod 30 s after SIGTERM
	maxHeaderBytes    = 64 << 10
)

// Config is what Run needs.
type Config struct {
	Listen string
	Loader *source.Loader
	CAFile string // optional
	// Broker takes its catalog and policies from Loader. It needs a Logger.
	Broker broker.Config
	// Ready, if set, is told the broker's URL once it accepts connections.
	Ready func(url string)
}

// Run serves until ctx ends, then finishes the requests under way and closes
// the store.
func Run(ctx context.Context, config Config) (err error) {
	log := config.Broker.Logger
	loaded, err := config.Loader.Load()
	if err != nil {
		return err
	}
	caFile := &fileInput[certs.Bundle]{name: caInput, paths: []string{config.CAFile}, parse: config.readCA}
	var ca certs.Bundle
	if config.CAFile != "" {
		if ca, err = caFile.read(); err != nil {
			return err
		}
	}
	// Listening comes first, so that a port in use leaves no data folder behind.
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; pass another address with --listen", err)
	}
	defer listener.Close()

	config.Broker.Catalog, config.Broker.Policies = loaded.Catalog, loaded.Policies
	b, err := broker.Open(ctx, config.Broker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	reloads := &reloader{log: log, broker: b, problems: map[string]catalog.Problems{}}
	reloads.announceCatalog(loaded)

	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() { config.Loader.Watch(ctx, reloads.reloadCatalog) })
	if config.CAFile != "" {
		if err := reloads.useCA(ca); err != nil {
			return err
		}
		watcher.Go(func() { caFile.follow(ctx, reloads, reloads.useCA) })
	}

	url := localURL(listener.Addr())
	if config.Ready != nil {
		config.Ready(url)
	}
	log.Info("listening", "url", url, "address", listener.Addr().String())
	return serve(ctx, listener, b, log)
}

func (c Config) readCA() (certs.Bundle, error) {
	ca, err := certs.ReadFile(c.CAFile)
	if err != nil {
		return ca, fmt.Errorf("--ca-file: %w", err)
	}
	return ca, nil
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:                      handler,
		ReadHeaderTimeout:            readHeaderTimeout,
		ReadTimeout:                  readTimeout,
		WriteTimeout:                 writeTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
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

// localURL gives a URL by which this machine reaches a listener, also one
// that listens on every interface.
func localURL(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	}
	return "http://" + addr.String()
}
