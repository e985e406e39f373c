package web_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/depbroker/depbroker/catalog"
)

func TestASlowUserKeepsOnlyAFewCatalogsInMemory(t *testing.T) {
	f := open(t, app("rbac"))
	server := httptest.NewServer(f.Broker)
	t.Cleanup(server.Close)
	body := f.Body("rbac/api")
	// begin sends a provision without its body. finish reports whether it is answered.
	begin := func(user, id string) (finish func() bool) {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		f.Must(err)
		t.Cleanup(func() { _ = conn.Close() })
		r := f.Request("PUT", "/", "")
		r.SetBasicAuth(user, f.Broker.Password(user))
		fmt.Fprintf(conn, "PUT /namespaces/%s/v2/service_instances/%s HTTP/1.1\r\nHost: broker\r\nAuthorization: %s\r\n"+
			"X-Broker-API-Version: 2.17\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", user, id, r.Header.Get("Authorization"), len(body))
		replies := bufio.NewReader(conn)
		status := func() int {
			reply, err := http.ReadResponse(replies, nil)
			if err != nil {
				return 0
			}
			defer reply.Body.Close()
			return reply.StatusCode
		}
		f.Equal(http.StatusContinue, status())
		return func() bool {
			fmt.Fprint(conn, body)
			return status() == http.StatusCreated
		}
	}

	requests := []func() bool{begin("other", "0")}
	for i := range 4 {
		requests = append(requests, begin("slow", fmt.Sprint(i)))
		f.Load([]catalog.App{app("rbac")})
	}
	var answered []bool
	for _, finish := range requests {
		answered = append(answered, finish())
	}
	f.Equal([]bool{true, false, true, true, true}, answered)
}
