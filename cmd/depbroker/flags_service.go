package main

import (
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/internal/cli/tunnel"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/names"
)

const anyLocalPort = "127.0.0.1:0"

// A serviceFlag names a broker by its Service.
type serviceFlag struct {
	cmd  *cobra.Command
	name string
}

func addServiceFlag(cmd *cobra.Command) *serviceFlag {
	s := &serviceFlag{cmd: cmd}
	valid := func(text string) bool {
		namespace, name, _ := strings.Cut(text, "/")
		return names.IsLabel(namespace) && names.IsLabel(name)
	}
	cmd.Flags().Var(checked{&s.name, "namespace/name", must(valid, "write the broker's namespace and Service, as in platform/depbroker")},
		"service", "reach the broker behind this Service, and sign in, by your kubeconfig")
	return s
}

func (s *serviceFlag) open(user, address string) (*tunnel.Tunnel, error) {
	api, err := cluster.Connect("", logger(s.cmd))
	if err != nil {
		return nil, err
	}
	namespace, name, _ := strings.Cut(s.name, "/")
	return tunnel.Open(s.cmd.Context(), api.Config, types.NamespacedName{Namespace: namespace, Name: name}, user, address)
}
