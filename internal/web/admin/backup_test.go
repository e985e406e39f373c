package admin

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/backup"
)

// exporter gives about 1 MiB of records, and then its failure, if it has one.
type exporter struct {
	store.Store
	failure error
	ended   chan error
}

func (e exporter) Export(_ context.Context, use func(store.Dump) error) error {
	err := use(store.Dump{Records: func(yield func(store.Record, error) bool) {
		for i := range 20_000 {
			if !yield(store.Record{Key: store.Key{Instance: strconv.Itoa(i)}, Value: &store.Instance{}}, nil) {
				return
			}
		}
		if e.failure != nil {
			yield(store.Record{}, e.failure)
		}
	}})
	e.ended <- err
	return err
}

func (e exporter) handler() http.Handler {
	return New(func() query.Platform { return query.Platform{Store: e} }, nil, nil)
}

func TestBackupThatFailsMidwayBreaksTheConnection(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(exporter{failure: errors.New("disk error"), ended: make(chan error, 1)}.handler())
		server.EnableHTTP2 = http2
		server.StartTLS()
		response, err := server.Client().Get(server.URL + prefix + "/backup")
		if err == nil {
			_, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if server.Close(); err == nil {
			t.Errorf("with HTTP/2 %t, the reply ended as if it were whole", http2)
		}
	}
}

// pipes is a listener with no buffers, whose deadlines follow synctest's clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

type slowReader struct {
	io.Reader
	pause time.Duration
}

func (s slowReader) Read(data []byte) (int, error) {
	time.Sleep(s.pause)
	return s.Reader.Read(data)
}

func TestBackupOutlastsTheServersTimeoutsUnlessItStalls(t *testing.T) {
	for pause, whole := range map[time.Duration]bool{10 * time.Second: true, 2 * stallTimeout: false} {
		synctest.Test(t, func(t *testing.T) {
			records, listener := exporter{ended: make(chan error, 1)}, make(pipes, 1)
			server := &http.Server{Handler: records.handler(), ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}
			var serving sync.WaitGroup
			serving.Go(func() { _ = server.Serve(listener) })
			defer serving.Wait()
			defer server.Close()

			near, far := net.Pipe()
			listener <- far
			client := http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return near, nil }}}
			response, err := client.Get("http://127.0.0.1" + prefix + "/backup")
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			start := time.Now()
			_, err = backup.Verify(slowReader{response.Body, pause})
			if ended := <-records.ended; (err == nil) != whole || (ended == nil) != whole || time.Since(start) <= time.Minute {
				t.Errorf("pausing %s, after %s: the client got %v, and the store %v", pause, time.Since(start), err, ended)
			}
		})
	}
}
