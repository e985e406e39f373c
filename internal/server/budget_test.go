package server

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestAnAnsweredRequestCostsNothingMore(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	b := withBudget(s.Listener, 4<<20, slog.New(slog.DiscardHandler))
	s.Listener, s.Config.ConnState = b, followRequests
	s.StartTLS()
	defer s.Close()
	dialer := tls.Dialer{NetDialer: new(net.Dialer), Config: s.Client().Transport.(*http.Transport).TLSClientConfig}
	conn, err := dialer.DialContext(t.Context(), "tcp", b.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	replies := bufio.NewReader(conn)
	put := func(size int) error {
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		if _, err := fmt.Fprintf(conn, "PUT / HTTP/1.1\r\nHost: b\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("x", size)); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		return reply.Body.Close()
	}
	for i := range 40 {
		if err := put(100 << 10); err != nil {
			t.Fatalf("request %d: %v", i, err)
		}
	}
	if put(4<<20) == nil {
		t.Error("a request that is over the whole budget was served")
	}
	s.Close()
	b.change(func() {
		if b.used != 0 || len(b.peers) != 0 {
			t.Errorf("with no connection, %d bytes of %d clients are counted", b.used, len(b.peers))
		}
	})
}

func TestARequestThatWaitsEndsWithItsConnection(t *testing.T) {
	waiting, ended := make(chan struct{}), make(chan struct{})
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(waiting)
		select {
		case <-r.Context().Done():
			close(ended)
		case <-t.Context().Done():
		}
	}))
	b := withBudget(s.Listener, 2*connectionBytes-1, slog.New(slog.DiscardHandler))
	s.Listener, s.Config.ConnState, s.Config.ConnContext = b, followRequests, endWithConnection
	s.Start()
	t.Cleanup(s.Close)
	send := func(text string) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", b.Addr().String())
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
			_, err = io.WriteString(conn, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	// Until its body is read, Go's server doesn't watch a request's connection.
	send("PUT / HTTP/1.1\r\nHost: b\r\nContent-Length: 1\r\n\r\n")
	<-waiting
	send("")
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Error("the request still waits")
	}
}

func TestAClientThatDoesNotReadLeavesLittleInTheKernel(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows takes a write of any size while its buffer has room")
	}
	listener, err := listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	conn, err := withBudget(listener, budgetBytes, slog.New(slog.DiscardHandler)).Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := errors.Join(client.(*net.TCPConn).SetReadBuffer(64<<10), conn.SetWriteDeadline(time.Now().Add(200*time.Millisecond))); err != nil {
		t.Fatal(err)
	}
	if taken, err := conn.Write(make([]byte, 16<<20)); !errors.Is(err, os.ErrDeadlineExceeded) || taken > 768<<10 {
		t.Errorf("the kernel took %d KiB of the reply (%v), want 512 KiB and what the client's buffer holds", taken>>10, err)
	}
}
