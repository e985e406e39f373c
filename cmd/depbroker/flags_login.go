package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/client"
)

// With these defaults, `serve` and `bind` in one folder need no flags to meet.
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
	config client.Config
	data   *dataFlags
}

func addLoginFlags(cmd *cobra.Command) *loginFlags {
	l := &loginFlags{config: client.Config{Namespace: defaultNamespace}, data: addDataFlags(cmd)}
	namespaceFlag(cmd, &l.config.Namespace, "the consumer's namespace")
	cmd.Flags().StringVar(&l.config.URL, "url", defaultURL, "the broker's `URL`")
	cmd.Flags().StringVar(&l.config.Username, "username", "", "sign in as `user` (default: the namespace)")
	cmd.Flags().StringVar(&l.config.Password, "password", "", "sign in with this `password`, not with the key in --data-dir")
	return l
}

func (l *loginFlags) client() (_ *client.Client, err error) {
	config := l.config
	if config.URL, err = parseURL(config.URL); err != nil {
		return nil, err
	}
	config.Username = cmp.Or(config.Username, config.Namespace)
	if config.Password == "" {
		if config.Password, err = l.data.password(config.Username); err != nil {
			return nil, fmt.Errorf("no --password, and %w", err)
		}
	}
	return client.New(config)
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
	cmd.Flags().Var(label(&d.Consumer), "consumer", "the app that has the dependency")
}
