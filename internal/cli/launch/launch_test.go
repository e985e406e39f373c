package launch_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/cli/launch"
)

// bundle goes the way of depbroker run, in a catalog where rbac has a public and a
// private plan, vault has TLS, and ledger is hidden.
func bundle(t *testing.T, required []string, overrides ...string) (*launch.Bundle, error) {
	t.Helper()
	app := func(name string, public, private *catalog.Ports) catalog.App {
		return catalog.App{Name: name, Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: public, Private: private}}}
	}
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{
		app("rbac", &catalog.Ports{Port: 80}, &catalog.Ports{Port: 90}),
		app("vault", &catalog.Ports{TLSPort: 443}, nil),
		app("ledger", &catalog.Ports{Port: 80}, nil),
	}})
	if err != nil {
		t.Fatal(err)
	}
	policies, err := filters.New(filters.Policy{Blacklist: []filters.Entry{{Pattern: "ledger"}}})
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := launch.ParseOverrides(overrides)
	if err != nil {
		return nil, err
	}
	b, err := launch.FromCatalog(policies.View(c, "shop"), bindings.Needs{Consumer: catalog.Consumer{Namespace: "shop", Name: "cart"}, Required: required}, parsed)
	if err != nil {
		return nil, err
	}
	return b, b.Override(parsed)
}

func TestOverridesChangeTheAddresses(t *testing.T) {
	const public, private = "http://rbac-api.platform.svc:80", "http://rbac-api.platform.svc:90"
	for name, tt := range map[string]struct {
		app       string
		overrides []string
		want      map[string]string
	}{
		"none": {"rbac", nil, map[string]string{"RBAC_URI": public, "RBAC_API_URI": public, "RBAC_API_PRIVATE_URI": private}},
		"one plan": {"rbac", []string{"rbac/api.private=https://a/v1/"},
			map[string]string{"RBAC_URI": public, "RBAC_API_URI": public, "RBAC_API_PRIVATE_URI": "https://a:443/v1"}},
		"a plan's wins over its app's": {"rbac", []string{"rbac/api=http://a:1", "rbac=http://b"},
			map[string]string{"RBAC_URI": "http://a:1", "RBAC_API_URI": "http://a:1", "RBAC_API_PRIVATE_URI": "http://b:80"}},
		"an app that the catalog lacks": {"mail", []string{"mail=http://a:1"},
			map[string]string{"MAIL_URI": "http://a:1", "MAIL_SERVICE_URI": "http://a:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			b, err := bundle(t, []string{tt.app}, tt.overrides...)
			if err != nil {
				t.Fatal(err)
			}
			env, _, err := b.Write(t.TempDir(), nil, nil)
			got := map[string]string{}
			for _, pair := range env {
				if name, value, _ := strings.Cut(pair, "="); strings.HasSuffix(name, "_URI") {
					got[name] = value
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" || err != nil {
				t.Error(diff, err)
			}
		})
	}
}

func TestMistakesSayWhatIsWrong(t *testing.T) {
	rbac := []string{"rbac"}
	for name, tt := range map[string]struct {
		required, overrides []string
		want                string
	}{
		"no manifest and no list": {nil, nil, "pass --dependencies"},
		"an absent app":           {[]string{"mail"}, nil, "there is no app mail"},
		"a hidden app":            {[]string{"ledger"}, nil, "ledger/api is hidden: the blacklist entry"},
		"no URL":                  {rbac, []string{"rbac"}, "write APP=URL"},
		"no scheme":               {rbac, []string{"rbac=a:1"}, "must start with a scheme"},
		"a user in the URL":       {rbac, []string{"rbac=http://me@a"}, "only a host, a port and a path"},
		"a port out of range":     {rbac, []string{"rbac=http://a:65536"}, "from 1 to 65535"},
		"a misspelt app":          {rbac, []string{"rbak=http://a"}, `did you mean "rbac"?`},
		"an unknown plan":         {rbac, []string{"rbac/web=http://a"}, "only api, api.private"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := bundle(t, tt.required, tt.overrides...); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func TestCommandGetsTheCAOrAWarning(t *testing.T) {
	for name, ca := range map[string]string{"with a CA": "PEM", "without": ""} {
		t.Run(name, func(t *testing.T) {
			b, err := bundle(t, []string{"vault"})
			if err != nil {
				t.Fatal(err)
			}
			b.CA = ca
			dir := t.TempDir()
			env, warnings, err := b.Write(dir, nil, []string{"VAULT_CA_CERTIFICATE=/inherited"})
			if err != nil {
				t.Fatal(err)
			}
			path := filepath.Join(dir, "ca.crt")
			if written, _ := os.ReadFile(path); string(written) != ca {
				t.Errorf("ca.crt holds %q", written)
			}
			if slices.Contains(env, "VAULT_CA_CERTIFICATE="+path) != (ca != "") || slices.Contains(env, "VAULT_CA_CERTIFICATE=/inherited") {
				t.Errorf("the environment is %q", env)
			}
			if (warnings == nil) != (ca != "") {
				t.Errorf("the warnings are %q", warnings)
			}
		})
	}
}

func TestExitStatusIsAShells(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands need a POSIX shell")
	}
	for name, tt := range map[string]struct {
		args  []string
		held  os.Signal
		want  int
		fails bool
	}{
		"the command's own":         {args: []string{"sh", "-c", "exit 3"}, want: 3},
		"ended by a signal":         {args: []string{"sh", "-c", "kill -TERM $$"}, want: 143},
		"a signal before the start": {args: []string{"sh", "-c", "exit 3"}, held: syscall.SIGINT, want: 130},
		"no such command":           {args: []string{filepath.Join(t.TempDir(), "absent")}, want: 127, fails: true},
		"not a program":             {args: []string{t.TempDir()}, want: 126, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			signals := make(launch.Signals, 1)
			if tt.held != nil {
				signals <- tt.held
			}
			if got, err := signals.Run(tt.args, nil); got != tt.want || (err != nil) != tt.fails {
				t.Errorf("got %d and %v, want %d", got, err, tt.want)
			}
		})
	}
}
