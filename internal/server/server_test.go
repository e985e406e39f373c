package server

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"
)

func TestStopFinishesRequestsUnderWay(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	closing := &closeWatcher{Listener: listener, closed: make(chan struct{})}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop()
		select {
		case <-closing.closed:
		case <-time.After(time.Minute):
			t.Error("the listener stayed open")
		}
		if r.Context().Err() == nil {
			w.WriteHeader(http.StatusCreated)
		}
	})
	stopped := make(chan error)
	go func() { stopped <- serve(ctx, closing, &http.Server{Handler: handler}, slog.New(slog.DiscardHandler)) }()

	response, err := http.Get("http://" + localAddress(listener.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusCreated {
		t.Errorf("got %s, %v; want the handler's 201", response.Status, err)
	}
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

type closeWatcher struct {
	net.Listener
	closed chan struct{}
}

func (l *closeWatcher) Close() error {
	close(l.closed)
	return l.Listener.Close()
}

func TestLocalURLCanBeCalled(t *testing.T) {
	for ip, want := range map[string]string{
		"::":       "http://127.0.0.1:8005",
		"0.0.0.0":  "http://127.0.0.1:8005",
		"::1":      "http://[::1]:8005",
		"10.0.0.7": "http://10.0.0.7:8005",
	} {
		if got := "http://" + localAddress(&net.TCPAddr{IP: net.ParseIP(ip), Port: 8005}); got != want {
			t.Errorf("%s: got %s, want %s", ip, got, want)
		}
	}
}
