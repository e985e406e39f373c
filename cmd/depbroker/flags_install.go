package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/install"
	"github.com/depbroker/depbroker/internal/server"
)

// installFlags are those by which the chart has the broker keep its own Secrets.
type installFlags struct{ install.Config }

func addInstallFlags(cmd *cobra.Command) *installFlags {
	i, flags := &installFlags{}, cmd.Flags()
	flags.Var(label(&i.Name), "name", "the name of the broker's Service; tokens of the ServiceAccounts NAME-viewer and NAME-admin sign in as those users")
	flags.StringSliceVar(&i.Parts, "manage", nil, "`parts` that the broker maintains itself: key, tls and cluster-auth (the Secrets NAME-key and so on), and webhook and cluster-service-broker (the CA in those objects)")
	flags.StringVar(&i.TLSSecret, "tls-secret", "", "the `name` of the Secret with the broker's own certificate and its CA (default NAME-tls)")
	flags.StringSliceVar(&i.Hosts, "tls-hosts", nil, "more `names` for the certificate that the broker makes")
	flags.TimeVar(&i.PasswordIssued, "cluster-password-issued", time.Time{}, []string{time.RFC3339}, "the `time` of issue of the password in NAME-cluster-auth")
	return i
}

// connect returns nil if there is no part to keep. api may be nil.
func (i *installFlags) connect(api *cluster.Cluster, config server.Config) (_ *install.Install, err error) {
	i.KeyFile, i.CertFile, i.CertKeyFile = config.Broker.KeyFile, config.TLSCertFile, config.TLSKeyFile
	switch has := func(part string) bool { return slices.Contains(i.Parts, part) }; {
	case len(i.Parts) == 0:
		return nil, nil
	case slices.ContainsFunc(i.Parts, func(part string) bool { return !slices.Contains(install.Parts, part) }):
		return nil, usagef("--manage takes %s", strings.Join(install.Parts, ", "))
	case i.Name == "":
		return nil, usagef("--manage needs --name")
	case has(install.Key) && i.KeyFile == "", has(install.TLS) && i.CertFile == "":
		return nil, usagef("--manage copies the key to --key-file, and the certificate to --tls-cert-file; pass those")
	case has(install.ClusterAuth) && i.PasswordIssued.IsZero():
		return nil, usagef("--manage %s needs --cluster-password-issued", install.ClusterAuth)
	case api == nil:
		if api, err = cluster.Connect("", config.Broker.Log); err != nil {
			return nil, err
		}
	}
	return install.New(api, i.Config)
}
