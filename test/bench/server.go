package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const depbroker = "depbroker"

// A server is a broker in a process of its own, with its log in a file.
type server struct {
	name, dir     string
	process       *exec.Cmd
	address       string
	authorization string
	namespaced    bool

	plans     []plan
	instances int // those with the ids of instancePath
	writesTo  int // so many namespaces, if not all
}

type plan struct{ app, serviceID, id string }

var listening = regexp.MustCompile(`"msg":"listening","url":"http://([^"]+)"`)

func start(name, dir string, command ...string) (*server, error) {
	s := &server{name: name, dir: dir, process: exec.Command(command[0], command[1:]...)}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s.process.Dir, s.process.Stderr = dir, log
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	found, err := s.awaitLog(listening, 1)
	if err != nil {
		s.stop()
		return nil, err
	}
	s.address = found
	return s, nil
}

// awaitLog returns the first group of a pattern's nth match in the log.
func (s *server) awaitLog(pattern *regexp.Regexp, nth int) (string, error) {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		log, err := os.ReadFile(filepath.Join(s.dir, "log"))
		if err != nil {
			return "", err
		}
		if matches := pattern.FindAllSubmatch(log, nth); len(matches) == nth {
			return string(matches[nth-1][1]), nil
		}
		if bytes.Contains(log, []byte("depbroker: ")) || time.Now().After(deadline) {
			return "", fmt.Errorf("%s never logged %s:\n%s", s.name, pattern, log[max(0, len(log)-2000):])
		}
	}
}

// stop also frees the disk, since a run starts hundreds of servers.
func (s *server) stop() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait() // it can only report the kill
	_ = os.RemoveAll(s.dir)
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// startBroker runs depbroker in dir, with no flag but where to listen and read.
func (b *bench) startBroker(dir, manifests string, flags ...string) (*server, error) {
	s, err := start(depbroker, dir, append([]string{b.binary, "serve", "--listen", "127.0.0.1:0", "--manifests", manifests}, flags...)...)
	if err != nil {
		return nil, err
	}
	// The admin's password costs the same to check, and opens every namespace.
	credentials := []string{"credentials", "--admin", "-o", "password"}
	if len(flags) > 0 {
		credentials = append(credentials, flags[0]) // --key-file
	}
	password, err := b.command(dir, credentials...)
	if err != nil {
		s.stop()
		return nil, err
	}
	s.namespaced, s.authorization = true, basic("_admin", strings.TrimSpace(password))
	return s, nil
}

func (b *bench) command(dir string, args ...string) (string, error) {
	cmd := exec.Command(b.binary, args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("depbroker %s: %s", args[0], failed.Stderr)
	}
	return string(out), err
}

// fetchCatalog returns the first namespace's JSON and ETag. It asks for gzip.
func (s *server) fetchCatalog() (catalog []byte, etag string, err error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+s.address+s.base(0)+"/v2/catalog", http.NoBody)
	if err != nil {
		return nil, "", err
	}
	request.Header = http.Header{"Authorization": {s.authorization}, "X-Broker-Api-Version": {"2.14"}}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer reply.Body.Close()
	catalog, err = io.ReadAll(reply.Body)
	return catalog, reply.Header.Get("ETag"), err
}

func (s *server) base(namespace int) string {
	if !s.namespaced {
		return ""
	}
	return fmt.Sprint("/namespaces/ns", namespace)
}

// checkCatalog keeps a wrong answer from passing for a fast one.
func (s *server) checkCatalog() error {
	catalog, _, err := s.fetchCatalog()
	if err != nil {
		return err
	}
	if plans, err := plansOf(catalog); err != nil || !slices.Equal(plans, s.plans) {
		return errors.Join(fmt.Errorf("%s serves another catalog", s.name), err)
	}
	return nil
}

func plansOf(catalog []byte) (plans []plan, err error) {
	var listing struct {
		Services []struct {
			Name, ID string
			Plans    []struct{ ID string }
		}
	}
	err = json.Unmarshal(catalog, &listing)
	for _, service := range listing.Services {
		if service.Name != "dependency-bundle" {
			plans = append(plans, plan{service.Name, service.ID, service.Plans[0].ID})
		}
	}
	return plans, err
}

// peakMiB is the most memory that s has had resident. It needs Linux.
func (s *server) peakMiB() (float64, error) { return s.statusMiB("VmHWM") }

// statusMiB reads one of the sizes in /proc/PID/status.
func (s *server) statusMiB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)[1]), 64)
	return kib / 1024, err
}
