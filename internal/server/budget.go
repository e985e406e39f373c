package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// What connections may hold in memory, and what each is taken to hold.
const (
	budgetBytes     = 192 << 20
	connectionBytes = 64 << 10 // its goroutines, and the buffers of HTTP and TLS
	headerWeight    = 32       // for each byte: a header of a few bytes takes a whole entry in a map
	bodyWeight      = 2        // for each byte: a body is copied as it grows
	// Addresses are compared in whole steps. Among thousands of modest clients, the
	// one with a request under way would otherwise count as the greediest.
	shareStep = 1 << 20
)

// sendBuffer bounds how much of a reply waits in the kernel. Linux caps it at wmem_max and
// doubles it. Unasked, it would take 4 MiB for each client that is slow to read. Large
// catalogs also go out faster, since less is copied ahead of the clients.
const sendBuffer = 256 << 10

// A budget is a listener that bounds the memory of its connections and their
// requests. It refuses no newcomer, since whoever came first could then keep all
// others out. It makes room at the cost of the address that holds the most.
type budget struct {
	net.Listener
	limit   int
	log     *slog.Logger
	warning rate.Sometimes

	mu    sync.Mutex
	used  int
	peers map[netip.Addr]*peer
}

// A peer is all the connections from one address.
type peer struct {
	used        int
	connections map[*connection]struct{}
}

type connection struct {
	*net.TCPConn
	budget  *budget
	address netip.Addr

	// The budget's lock guards these.
	peer         *peer // nil once it is closed
	used, weight int
	since        time.Time // when it was opened, or last answered
	cancel       func()    // ends its request
}

// withBudget takes a TCP listener. Its server must have followRequests as ConnState,
// endWithConnection as ConnContext, and no HTTP/2, whose requests overlap.
func withBudget(listener net.Listener, limit int, log *slog.Logger) *budget {
	return &budget{Listener: listener, limit: limit, log: log, warning: rate.Sometimes{Interval: 10 * time.Second}, peers: map[netip.Addr]*peer{}}
}

func (b *budget) Accept() (net.Conn, error) {
	accepted, err := b.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{
		TCPConn: accepted.(*net.TCPConn), budget: b, address: accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(),
		weight: headerWeight, since: time.Now(), cancel: func() {},
	}
	_ = c.SetWriteBuffer(sendBuffer) // it works without
	b.change(func() {
		if b.peers[c.address] == nil {
			b.peers[c.address] = &peer{connections: map[*connection]struct{}{}}
		}
		c.peer = b.peers[c.address]
		c.peer.connections[c] = struct{}{}
		c.charge(connectionBytes)
	})
	return c, nil
}

// change runs edit under the lock, and then closes connections until the rest fit.
func (b *budget) change(edit func()) {
	var closing []*connection
	b.mu.Lock()
	for edit(); b.used > b.limit; {
		c := b.firstToGo()
		c.release()
		closing = append(closing, c)
	}
	b.mu.Unlock()
	for _, c := range closing {
		_ = c.TCPConn.Close() // its own goroutine may have closed it meanwhile
		b.warning.Do(func() {
			b.log.Warn("connections are at their limit of memory; closing the oldest of the address that holds the most",
				"client", c.address.String(), "limit_mib", b.limit>>20)
		})
	}
}

func (b *budget) firstToGo() (first *connection) {
	most := 0
	for _, peer := range b.peers {
		most = max(most, peer.used/shareStep)
	}
	for _, peer := range b.peers {
		if peer.used/shareStep < most {
			continue
		}
		for c := range peer.connections {
			if first == nil || c.since.Before(first.since) {
				first = c
			}
		}
	}
	return first
}

func (c *connection) charge(bytes int) {
	if c.peer != nil {
		c.used += bytes
		c.peer.used += bytes
		c.budget.used += bytes
	}
}

func (c *connection) release() {
	if c.peer == nil {
		return
	}
	c.cancel()
	c.charge(-c.used)
	if delete(c.peer.connections, c); len(c.peer.connections) == 0 {
		delete(c.budget.peers, c.address)
	}
	c.peer = nil
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if n > 0 {
		c.budget.change(func() { c.charge(n * c.weight) })
	}
	return n, err
}

func (c *connection) Close() error {
	c.budget.change(c.release)
	return c.TCPConn.Close()
}

func budgeted(conn net.Conn) (*connection, bool) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c, ok := conn.(*connection)
	return c, ok
}

// endWithConnection frees a request that waits for a turn when a budget closes its
// connection. Go's server notices that only while it reads.
func endWithConnection(ctx context.Context, conn net.Conn) context.Context {
	if c, ok := budgeted(conn); ok {
		c.budget.change(func() { ctx, c.cancel = context.WithCancel(ctx) })
	}
	return ctx
}

// followRequests tells a budget where a request's headers end, and when it has been answered.
func followRequests(conn net.Conn, state http.ConnState) {
	switch c, ok := budgeted(conn); {
	case ok && state == http.StateActive:
		c.budget.change(func() { c.weight = bodyWeight })
	case ok && state == http.StateIdle:
		c.budget.change(func() {
			c.charge(connectionBytes - c.used)
			c.weight, c.since = headerWeight, time.Now()
		})
	}
}
