//go:build unix

// Package pgtest runs a real PostgreSQL for a test, on loopback.
package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/test/need"
)

// A Server is a PostgreSQL of a test's own, which ends with the test.
type Server struct {
	tb        testing.TB
	bin, dir  string
	port      int
	owner     *syscall.Credential
	process   *exec.Cmd
	databases atomic.Int32
}

// Start makes a new cluster, and waits until it takes connections.
func Start(tb testing.TB) *Server {
	tb.Helper()
	// Debian keeps the server's programs off PATH.
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(debian)
	initdb, err := filepath.EvalSymlinks(need.Program(tb, append([]string{"initdb"}, debian...)...))
	if err != nil {
		tb.Fatal(err)
	}
	return start(tb, filepath.Dir(initdb), "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale")
}

// Standby starts a copy of the server that follows it.
func (s *Server) Standby() *Server {
	s.tb.Helper()
	return start(s.tb, s.bin, "pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--dbname", s.url("postgres"))
}

// start runs a server on the data folder that a program makes.
func start(tb testing.TB, bin, program string, args ...string) *Server {
	tb.Helper()
	s := &Server{tb: tb, bin: bin}
	var err error
	s.dir, err = os.MkdirTemp("", "depbroker-postgres") //nolint:usetesting // another user must be able to reach it
	s.must(err)
	tb.Cleanup(func() { s.must(os.RemoveAll(s.dir)) })
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		s.must(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.must(os.Chown(s.dir, uid, gid))
	}
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		tb.Fatalf("%s: %v\n%s", program, err, out)
	}
	s.port = need.Port(tb)
	tb.Cleanup(s.Crash)
	s.Resume()
	return s
}

func (s *Server) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Address is the host and port in the server's URLs.
func (s *Server) Address() string { return fmt.Sprint("127.0.0.1:", s.port) }

func (s *Server) url(database string) string { return urlOf(s.Address(), database) }

func urlOf(address, database string) string {
	return fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", address, database)
}

// NewDatabase returns the URL of an empty database.
func (s *Server) NewDatabase() string {
	s.tb.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	s.Exec(s.url("postgres"), "CREATE DATABASE "+name)
	return s.url(name)
}

// Exec runs statements in the database at url.
func (s *Server) Exec(url, sql string) {
	s.tb.Helper()
	conn, err := pgx.Connect(s.tb.Context(), url)
	s.must(err)
	defer conn.Close(s.tb.Context())
	_, err = conn.Exec(s.tb.Context(), sql)
	s.must(err)
}

// Value returns, as text, the one value that a query gives in the database at url.
func (s *Server) Value(url, query string) (value string) {
	s.tb.Helper()
	conn, err := pgx.Connect(s.tb.Context(), url)
	s.must(err)
	defer conn.Close(s.tb.Context())
	s.must(conn.QueryRow(s.tb.Context(), "SELECT ("+query+")::text").Scan(&value))
	return value
}

// Crash ends the server with no checkpoint, so that it must recover from its log.
func (s *Server) Crash() {
	if s.process != nil {
		s.must(s.process.Process.Signal(syscall.SIGQUIT))
		_ = s.process.Wait() // it can only report the signal
		s.process = nil
	}
}

// Resume starts the server, and waits until it takes connections.
func (s *Server) Resume() {
	s.tb.Helper()
	s.process = s.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "")
	s.serve(s.process, s.Address())
}

// PgBouncer puts one in transaction mode before the server, and returns its address.
func (s *Server) PgBouncer(tb testing.TB) string {
	tb.Helper()
	port, config := need.Port(tb), filepath.Join(s.dir, "pgbouncer.ini")
	// With round robin, a client seldom gets the same connection twice running.
	s.must(os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`, s.port, port), 0o644))
	cmd := exec.Command(need.Program(tb, "pgbouncer", "/usr/sbin/pgbouncer"), config)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	tb.Cleanup(func() {
		if cmd.Process != nil {
			s.must(cmd.Process.Kill())
			_ = cmd.Wait() // it can only report the signal
		}
	})
	address := fmt.Sprint("127.0.0.1:", port)
	s.serve(cmd, address)
	return address
}

// serve starts cmd, and waits until it takes connections at address.
func (s *Server) serve(cmd *exec.Cmd, address string) {
	s.tb.Helper()
	log, err := os.CreateTemp(s.dir, "log")
	s.must(err)
	defer log.Close()
	cmd.Stderr = log
	s.must(cmd.Start())
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgx.Connect(s.tb.Context(), urlOf(address, "postgres"))
		if err == nil {
			s.must(conn.Close(s.tb.Context()))
			return
		}
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			s.tb.Fatalf("%s did not start: %v\n%s", cmd.Path, err, text)
		}
	}
}

// Checkpoint copies a broker's tables, and returns the function that puts the copy back in
// one transaction, as a failover to a standby that was behind does.
func (s *Server) Checkpoint(url string) (goBack func()) {
	eachTable := func(statement string) string {
		return `DO $$ DECLARE t text; BEGIN
			FOR t IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY tablename DESC LOOP
				EXECUTE format('` + statement + `', t);
			END LOOP; END $$;`
	}
	s.Exec(url, `DROP SCHEMA IF EXISTS earlier CASCADE; CREATE SCHEMA earlier;`+eachTable(`CREATE TABLE earlier.%I AS TABLE public.%1$I`))
	return func() {
		// Instances sort after bindings, so in this order they are back before the bindings that refer to them.
		s.Exec(url, `DELETE FROM depbroker_bindings;`+eachTable(`DELETE FROM public.%I`)+eachTable(`INSERT INTO public.%I TABLE earlier.%1$I`))
	}
}
