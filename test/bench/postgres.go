package main

import (
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// postgres measures one and three replicas on a PostgreSQL with its default
// settings, which shares the machine with them, and writes that all go to one namespace.
func (b *bench) postgres() error {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if found == nil && os.Getenv("CI") != "true" {
		log.Print("skipped: needs Debian's PostgreSQL")
		return nil
	}
	if found == nil {
		return errors.New("needs Debian's PostgreSQL")
	}
	url, stop, err := startPostgres(found[len(found)-1])
	if err != nil {
		return err
	}
	defer stop()
	p, err := b.filtered(100)
	if err != nil {
		return err
	}
	var replicas, narrow []*server
	for range 3 {
		s, err := b.start(depbroker, p, "--key-file="+filepath.Join(b.dir, "key"), "--database-url="+url,
			"--max-instances=10000000", "--max-bindings=10000000", "--max-bytes=10Gi") // all rounds add to one namespace
		if err != nil {
			return err
		}
		defer s.stop()
		same := *s
		same.writesTo = 1
		replicas, narrow = append(replicas, s), append(narrow, &same)
	}
	for _, w := range []write{provision, bind} {
		results, err := b.alternate([]contender{
			{"3 replicas on PostgreSQL", func() (sample, error) { return w.measure(64, b.span, replicas...) }},
			{"1 replica on PostgreSQL", func() (sample, error) { return w.measure(64, b.span, replicas[0]) }},
			{"3 replicas, one namespace", func() (sample, error) { return w.measure(64, b.span, narrow...) }},
			{"1 replica, one namespace", func() (sample, error) { return w.measure(64, b.span, narrow[0]) }},
		})
		if err != nil {
			return err
		}
		b.report.alone(w.name+", 64 clients", results)
		b.report.figure(w.name+" on PostgreSQL, 64 clients over 100 namespaces",
			fmt.Sprintf("%.2f × the rate in one namespace (with 3 replicas: %.2f ×)", results[1].rate/results[3].rate, results[0].rate/results[2].rate))
	}
	return nil
}

func startPostgres(bin string) (url string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "depbroker-bench-postgres")
	if err != nil {
		return "", nil, err
	}
	owner, err := handOver(dir)
	run := func(name string, args ...string) error {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", "data"}, args...)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", name, err, out)
		}
		return nil
	}
	stop = func() {
		_ = run("pg_ctl", "stop", "--mode=immediate") // by the pid in its folder
		_ = os.RemoveAll(dir)
	}
	port, portErr := freePort()
	if err = errors.Join(err, portErr); err == nil {
		url = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", port)
		err = errors.Join(run("initdb", "--no-sync", "--auth=trust", "--username=postgres"),
			run("pg_ctl", "start", "--log=log", fmt.Sprintf("--options=-h 127.0.0.1 -p %d -k ''", port)))
	}
	if err != nil {
		stop()
	}
	return url, stop, err
}

// freePort stays below the ports of the tests and of outgoing connections, one of
// which could take the port before the server does.
func freePort() (port int, err error) {
	for port = 19900; port < 20000; port++ {
		var free net.Listener
		if free, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, free.Close()
		}
	}
	return 0, err
}

// handOver gives dir to another user if this is root, as whom PostgreSQL refuses
// to run.
func handOver(dir string) (*syscall.Credential, error) {
	if os.Getuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}
