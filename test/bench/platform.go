package main

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A platform is some manifests, and the catalog that depbroker makes of them.
// The other brokers serve that same catalog.
type platform struct {
	manifests   string
	catalogFile string
	etag        string
	plans       []plan
}

// varied gives the list of the ith policy: half of them hide a few apps, and half
// let one team's through.
func varied(i, apps int) string {
	if i%2 == 1 {
		return fmt.Sprintf("whitelist: [{labels: team=t%d}, app%d]", i%(apps/100+1), i*7%apps)
	}
	return fmt.Sprintf("blacklist: [app%d, app%d, app%d/*.private]", i*7%apps, i*13%apps, i*31%apps)
}

// filtered is a platform where every namespace has a policy, and sees the same so
// many offerings, the bundle among them.
func (b *bench) filtered(offerings int) (*platform, error) {
	return b.newPlatform(offerings+1, namespaces/10, false, func(int, int) string { return "blacklist: [app7, app77, app50/*.private]" })
}

// writeManifests gives each app a file, and two plans. Each policy covers ten
// namespaces, by name or else by a label.
func writeManifests(dir string, apps, policies int, byLabel bool, list func(i, apps int) string) error {
	const head = "apiVersion: depbroker.dev/v1\nkind: %s\nmetadata: {name: %s%d, %s}\nspec:\n  %s\n"
	var errs []error
	write := func(kind, name string, i int, metadata, spec string) {
		text := fmt.Appendf(nil, head, kind, name, i, metadata, spec)
		errs = append(errs, os.WriteFile(filepath.Join(dir, fmt.Sprint(name, i, ".yaml")), text, 0o600))
	}
	for i := range apps {
		write("App", "app", i, fmt.Sprintf("namespace: platform, labels: {team: t%d}", i%(apps/100+1)),
			fmt.Sprintf("description: Service number %d\n  dependencies: [app%d]\n  deployments: [{name: api, public: {port: 8000, tlsPort: 8443}, private: {port: 10000}}]", i, i/2))
	}
	for i := range policies {
		var covered []string
		var manifests []byte
		for n := 10 * i; n < 10*i+10; n++ {
			covered = append(covered, fmt.Sprint("ns", n))
			manifests = fmt.Appendf(manifests, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: ns%d, labels: {team: t%d, env: prod, owner: o%[1]d}}}\n", n, i)
		}
		whom := fmt.Sprintf("namespaces: [%s]", strings.Join(covered, ", "))
		if byLabel {
			whom = fmt.Sprintf("namespaceSelector: {matchLabels: {team: t%d}}", i)
			errs = append(errs, os.WriteFile(filepath.Join(dir, fmt.Sprint("namespaces", i, ".yaml")), manifests, 0o600))
		}
		write("CatalogPolicy", "policy", i, "", whom+"\n  "+list(i, apps))
	}
	return errors.Join(errs...)
}

func (b *bench) newPlatform(apps, policies int, byLabel bool, list func(i, apps int) string) (*platform, error) {
	manifests, err := b.scratch()
	if err != nil {
		return nil, err
	}
	if err := writeManifests(manifests, apps, policies, byLabel, list); err != nil {
		return nil, err
	}
	p := &platform{manifests: manifests, catalogFile: manifests + ".json"}
	s, err := b.start(depbroker, p)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	catalog, etag, err := s.fetchCatalog()
	if err != nil {
		return nil, err
	}
	p.etag = etag
	p.plans, err = plansOf(catalog)
	return p, errors.Join(err, os.WriteFile(p.catalogFile, catalog, 0o600))
}

// start runs a contender on an empty store.
func (b *bench) start(name string, p *platform, flags ...string) (s *server, err error) {
	dir, err := b.scratch()
	if err != nil {
		return nil, err
	}
	if name == depbroker {
		s, err = b.startBroker(dir, p.manifests, flags...)
	} else if self, selfErr := os.Executable(); selfErr != nil {
		return nil, selfErr
	} else if s, err = start(name, dir, self, "serve", name, p.catalogFile); err == nil {
		s.authorization = basic(peerUser, peerPassword)
	}
	if err == nil {
		s.plans = p.plans
	}
	return s, err
}

// startFilled runs depbroker on a store of so many instances with a binding each.
func (b *bench) startFilled(p *platform, bindings int) (*server, error) {
	return b.startRestored(p, bindings, func(w io.Writer, n int) {
		app := p.plans[n%len(p.plans)].app
		fmt.Fprintf(w, `{"base":"ns%d","id":%q,"instance":{"namespace":"ns%[1]d","name":"dependency","app":%[3]q,"plan":"api"},"bindings":[{"id":%[4]q,"binding":{"delivered":%[5]s}}]}`+"\n",
			n%namespaces, id(uint64(n)), app, id(uint64(n+bindings)), deliveryOf(app))
	})
}

func deliveryOf(app string) string {
	return fmt.Sprintf(`{"credentials":{"uri":"https://%s-api.platform.svc:8443","ca_certificate":"/cdapp/certs/service-ca.crt","authenticated":false},`+
		`"endpoints":[{"host":"%[1]s-api.platform.svc","ports":["8443"]}],"apps":[{"app":%[1]q,"plan":"api","side":"local"}]}`, app)
}

// startRestored runs depbroker on a backup of so many instances, each written by line.
func (b *bench) startRestored(p *platform, instances int, line func(w io.Writer, n int)) (*server, error) {
	dir, err := b.scratch()
	if err != nil {
		return nil, err
	}
	backup := filepath.Join(dir, "backup")
	if err := writeBackup(backup, instances, line); err != nil {
		return nil, err
	}
	if _, err := b.command(dir, "restore", backup); err != nil {
		return nil, err
	}
	s, err := b.startBroker(dir, p.manifests)
	if err == nil {
		s.plans, s.instances = p.plans, instances
	}
	return s, errors.Join(err, os.Remove(backup))
}

// writeBackup has its instances in random order, as a platform would make them. It has today's
// format, or the broker would be migrating while it is measured.
func writeBackup(path string, instances int, line func(io.Writer, int)) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffer, sum := bufio.NewWriter(file), sha256.New()
	lines := io.MultiWriter(buffer, sum)
	fmt.Fprintln(lines, `{"kind":"depbroker-backup","format":3,"seed":"depbroker"}`)
	for n := range instances {
		line(lines, n)
	}
	fmt.Fprintf(buffer, "{\"sha256\":\"%x\"}\n", sum.Sum(nil))
	return errors.Join(buffer.Flush(), file.Close())
}
