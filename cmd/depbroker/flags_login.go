package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/cli/client"
)

// With these defaults, `bind` finds a `serve` in the same folder without flags.
const (
	defaultDataDir   = ".depbroker"
	defaultListen    = "127.0.0.1:8005"
	defaultURL       = "http://" + defaultListen
	defaultNamespace = "default"
)

// dataFlags say where a broker keeps its store and its key.
type dataFlags struct {
	dir, keyFile string
}

func addDataFlags(cmd *cobra.Command) *dataFlags {
	d := &dataFlags{}
	cmd.Flags().StringVar(&d.dir, "data-dir", defaultDataDir, "`folder` of the broker's store and key")
	cmd.Flags().StringVar(&d.keyFile, "key-file", "", "`file` of the key behind all passwords (default <data-dir>/key)")
	return d
}

func (d *dataFlags) password(user string) (string, error) {
	path := auth.KeyPath(d.dir, d.keyFile)
	key, err := auth.ReadKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("no key at %s; `depbroker serve` makes one on first start: pass its --data-dir or --key-file", path)
	}
	if err != nil {
		return "", err
	}
	return key.Password(user, time.Now()), nil
}

// loginFlags say which broker to call, and as whom.
type loginFlags struct {
	config    client.Config
	data      *dataFlags
	typed     func(flag string) bool
	service   *serviceFlag
	shared    bool // no namespace means the shared catalog, not the default namespace
	readsOnly bool // the viewer's role is enough
	viewer    bool // call the admin API as the viewer
}

// addBrokerFlags adds the flags that every command needs to call a broker.
func addBrokerFlags(cmd *cobra.Command) *loginFlags {
	flags := cmd.Flags()
	l := &loginFlags{data: addDataFlags(cmd), service: addServiceFlag(cmd), typed: flags.Changed}
	flags.StringVar(&l.config.URL, "url", defaultURL, "the broker's `URL`, without /namespaces/NS")
	flags.StringVar(&l.config.CAFile, "ca-bundle-file", "", "PEM `file` of the only CAs to trust behind an https URL (default: the system's CAs)")
	flags.StringVar(&l.config.Password, "password", "", "sign in with this `password`, not with the key in --data-dir")
	return l
}

func addLoginFlags(cmd *cobra.Command) *loginFlags {
	l, flags := addBrokerFlags(cmd), cmd.Flags()
	namespaceFlag(cmd, &l.config.Namespace, "the consumer's namespace (default: the token's, or else "+defaultNamespace+")")
	flags.StringVar(&l.config.Username, "username", "", "sign in as `user` (default: the namespace)")
	flags.StringVar(&l.config.TokenFile, "token-file", "", "sign in with the ServiceAccount token in `file`, for the audience depbroker")
	return l
}

// client completes l.config, and returns a client that signs in by it.
func (l *loginFlags) client() (_ *client.Client, err error) {
	c := &l.config
	if l.typed("service") || l.service.name != "" && !l.typed("url") {
		return l.throughCluster()
	}
	if c.URL, err = parseURL(c.URL); err != nil {
		return nil, err
	}
	if l.typed("ca-bundle-file") && c.CAFile != "" && !strings.HasPrefix(strings.ToLower(c.URL), "https:") {
		return nil, usagef("--ca-bundle-file needs an https --url")
	}
	// A password or a token file on the command line overrides the other's environment
	// variable.
	switch typedPassword := l.typed("username") || l.typed("password"); {
	case c.TokenFile != "" && c.Username+c.Password != "" && l.typed("token-file") == typedPassword:
		err = usagef("pass --token-file, or --username and --password, not both")
	case c.TokenFile != "" && (l.typed("token-file") || !typedPassword):
		err = l.useToken()
	default:
		err = l.usePassword()
	}
	if err != nil {
		return nil, err
	}
	return client.New(*c)
}

// namesBroker reports whether the command line, and not only the environment, says which broker to ask.
func (l *loginFlags) namesBroker() bool { return l.typed("url") || l.typed("service") }

func (l *loginFlags) throughCluster() (*client.Client, error) {
	if slices.ContainsFunc([]string{"url", "username", "password", "token-file", "key-file", "data-dir", "ca-bundle-file"}, l.typed) {
		return nil, usagef("--service signs in by your kubeconfig, so it takes no URL, CA, key, user, password or token")
	}
	c := client.Config{Namespace: l.config.Namespace, Username: auth.Admin}
	if l.readsOnly {
		c.Username = auth.Viewer
	}
	if !l.shared {
		c.Namespace = cmp.Or(c.Namespace, defaultNamespace)
	}
	t, err := l.service.open(c.Username, anyLocalPort)
	if err != nil {
		return nil, err
	}
	c.URL, c.Password = t.URL, t.Password
	l.config = c
	return client.New(c)
}

func (l *loginFlags) useToken() (err error) {
	c := &l.config
	c.Username, c.Password = "", ""
	if c.Namespace == "" {
		c.Namespace, err = client.TokenNamespace(c.TokenFile)
	}
	return err
}

func (l *loginFlags) usePassword() (err error) {
	c := &l.config
	if c.TokenFile = ""; !l.shared {
		c.Namespace = cmp.Or(c.Namespace, defaultNamespace)
	}
	c.Username = cmp.Or(c.Username, c.Namespace, auth.Cluster)
	if c.Password == "" {
		if c.Password, err = l.data.password(c.Username); err != nil {
			return fmt.Errorf("no --password, and %w; or set DEPBROKER_PASSWORD to a password from the platform team", err)
		}
	}
	return nil
}

// addViewerFlags is for the commands that only read the admin API.
func addViewerFlags(cmd *cobra.Command) *loginFlags {
	l := addBrokerFlags(cmd)
	l.readsOnly = true
	cmd.Flags().BoolVar(&l.viewer, "viewer", false, "sign in as "+auth.Viewer+", not as "+auth.Admin)
	return l
}

// admin returns a client of the admin API.
func (l *loginFlags) admin() (*client.Admin, error) {
	if l.config.Username = auth.Admin; l.viewer {
		l.config.Username = auth.Viewer
	}
	signedIn, err := l.client()
	if err != nil {
		return nil, err
	}
	return signedIn.Admin(), nil
}

// withAdmin makes a command's RunE, which gives run a client of the admin API.
func (l *loginFlags) withAdmin(run func(broker *client.Admin, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		broker, err := l.admin()
		if err != nil {
			return err
		}
		return run(broker, args)
	}
}

// parseURL runs after parsing, because pflag's error would repeat a password
// that the URL holds.
func parseURL(text string) (string, error) {
	url, err := client.ParseURL(text)
	if err != nil {
		return "", usagef("--url: %v", err)
	}
	return url, nil
}

// addDependency reads the dependency that bind and unbind act on.
func addDependency(cmd *cobra.Command, d *client.Dependency) {
	cmd.Args = planArg(&d.App, &d.Plan)
	cmd.Flags().Var(label(&d.Consumer), "consumer", "the app that has the dependency; during a move, it decides which address is given")
}
