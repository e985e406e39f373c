package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/render"
)

func credentialsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credentials",
		Short: "Print a user name and password for the broker",
		Long: `Print the user name and password of a namespace, a peer, the admin, the viewer, or by
default of the shared catalog. It reads the key, or with --service asks the broker.

-o service-catalog prints a Secret and a ServiceBroker, or without --namespace a
ClusterServiceBroker, which relists every 5 minutes. It needs --url or --service, and refuses
--peer, --admin and --viewer.`,
		Example: `  depbroker credentials --namespace team-a
  depbroker credentials --namespace team-a -o service-catalog \
    --url http://depbroker.platform.svc:8005 | kubectl apply --server-side -f -`,
		Args: noArgs,
	}
	r, flags := render.Registration{Broker: render.Ref{Name: "depbroker"}}, cmd.Flags()
	data, service, format := addDataFlags(cmd), addServiceFlag(cmd), outputFlag(cmd, "json", "json", "password", "service-catalog")
	namespaceFlag(cmd, &r.Broker.Namespace, "give this namespace's credentials")
	admin := flags.Bool("admin", false, "give the admin's credentials, which open every namespace")
	viewer := flags.Bool("viewer", false, "give the viewer's credentials, which read the console and the admin API, and change nothing")
	var peer string
	flags.Var(label(&peer), "peer", "give the credentials by which this Peer's broker imports from here")
	flags.StringVar(&r.URL, "url", "", "the `URL` at which service-catalog reaches the broker, without /namespaces/NS; implies -o service-catalog")
	flags.Var(label(&r.Broker.Name), "broker-name", "for service-catalog: name of the broker object; its Secret is NAME-auth, or NAME-cluster-auth")
	flags.Var(label(&r.SecretNamespace), "secret-namespace", "for service-catalog: namespace of a ClusterServiceBroker's Secret (required for one)")
	flags.StringVar(&r.CAFile, "ca-bundle-file", "", "for service-catalog: PEM `file` of the CA behind an https URL, for caBundle; a private key is refused")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if r.Username, err = chooseUser(cmd, r.Broker.Namespace, peer, *admin, *viewer); err != nil {
			return err
		}
		if flags.Changed("url") && !flags.Changed("output") {
			*format = "service-catalog"
		}
		if service.name != "" && !flags.Changed("key-file") && !flags.Changed("data-dir") {
			if err := askForPassword(service, &r); err != nil {
				return err
			}
		}
		if *format == "service-catalog" {
			if r.URL, err = registrationURL(r); err != nil {
				return err
			}
		}
		if r.Password == "" {
			if r.Password, err = data.password(r.Username); err != nil {
				return err
			}
		}
		switch *format {
		case "service-catalog":
			objects, err := render.ServiceCatalog(r)
			if err != nil {
				return err
			}
			return showObjects(cmd, objects...)
		case "password":
			_, err := fmt.Fprintln(cmd.OutOrStdout(), r.Password)
			return err
		default:
			return report.JSON(cmd.OutOrStdout(), struct {
				Username string `json:"username"`
				Password string `json:"password"`
			}{r.Username, r.Password})
		}
	}
	return cmd
}

// askForPassword also fills in where pods reach the broker, and its CA.
func askForPassword(service *serviceFlag, r *render.Registration) error {
	t, err := service.open(auth.Admin, anyLocalPort)
	if err != nil {
		return err
	}
	broker, err := client.New(client.Config{URL: t.URL, Username: auth.Admin, Password: t.Password})
	if err != nil {
		return err
	}
	login, err := broker.Admin().Issue(service.cmd.Context(), r.Username)
	if r.Password = login.Password; r.URL == "" {
		r.URL, r.CA = t.InCluster, []byte(login.CA)
	}
	return err
}

// chooseUser settles whose credentials to print. A flag on the command line overrides the
// environment variables of the other flags that name a user.
func chooseUser(cmd *cobra.Command, namespace, peer string, admin, viewer bool) (string, error) {
	var typed, all []string
	for _, choice := range []struct {
		flag, user string
		given      bool
	}{{"namespace", namespace, namespace != ""}, {"peer", auth.Peer(peer), peer != ""}, {"admin", auth.Admin, admin}, {"viewer", auth.Viewer, viewer}} {
		if choice.given {
			all = append(all, choice.user)
		}
		if choice.given && cmd.Flags().Changed(choice.flag) {
			typed = append(typed, choice.user)
		}
	}
	if typed != nil {
		all = typed
	}
	if len(all) > 1 && peer != "" {
		return "", usagef("pass --peer without --namespace, --admin and --viewer")
	}
	if len(all) > 1 {
		return "", usagef("pass only one of --namespace, --admin and --viewer")
	}
	return append(all, auth.Cluster)[0], nil
}

// registrationURL checks the flags of -o service-catalog, and returns the base
// URL to register.
func registrationURL(r render.Registration) (string, error) {
	switch _, isPeer := auth.PeerOf(r.Username); {
	case isPeer:
		return "", usagef("a peer can make no OSB call; pass -o password, without --url")
	case r.Username == auth.Admin:
		return "", usagef("service-catalog must not hold the admin's password; pass --namespace, or neither flag for a ClusterServiceBroker")
	case r.Username == auth.Viewer:
		return "", usagef("the viewer can make no OSB call; pass --namespace, or neither flag for a ClusterServiceBroker")
	case r.URL == "":
		return "", usagef("-o service-catalog needs --url, the address at which service-catalog reaches the broker")
	case r.Username == auth.Cluster && r.SecretNamespace == "":
		return "", usagef("a ClusterServiceBroker needs --secret-namespace for its Secret; or pass --namespace for a ServiceBroker")
	}
	url, err := parseURL(r.URL)
	return client.BaseURL(url, r.Username, r.Broker.Namespace), err
}
