package bindings

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/depbroker/depbroker/catalog"
)

// appConfig is the part of Clowder's cdappconfig.json that is about endpoints,
// and what its schema requires besides.
type appConfig struct {
	PublicPort  int     `json:"publicPort"`
	PrivatePort int     `json:"privatePort"`
	WebPort     int     `json:"webPort"`
	MetricsPort int     `json:"metricsPort"`
	MetricsPath string  `json:"metricsPath"`
	Logging     logging `json:"logging"`
	TLSCAPath   string  `json:"tlsCAPath,omitempty"`

	Endpoints        []publicV1  `json:"endpoints"`
	PrivateEndpoints []privateV1 `json:"privateEndpoints"`

	DependencyEndpoints        endpointsV2 `json:"dependencyEndpoints"`
	PrivateDependencyEndpoints endpointsV2 `json:"privateDependencyEndpoints"`
}

// logging is always off: the broker has no credentials for a log service. The
// empty cloudwatch is for apps that read it without looking at the type.
type logging struct {
	Type       string `json:"type"`
	Cloudwatch struct {
		AccessKeyID     string `json:"accessKeyId"`
		SecretAccessKey string `json:"secretAccessKey"`
		Region          string `json:"region"`
		LogGroup        string `json:"logGroup"`
	} `json:"cloudwatch"`
}

type privateV1 struct {
	Name       string `json:"name"`
	App        string `json:"app"`
	Hostname   string `json:"hostname"`
	Port       int    `json:"port"`
	TLSPort    int    `json:"tlsPort"`
	H2CPort    int    `json:"h2cPort"`
	H2CTLSPort int    `json:"h2cTLSPort"`
	TLSCAPath  string `json:"tlsCAPath,omitempty"`
}

type publicV1 struct {
	privateV1
	APIPath  string   `json:"apiPath"`
	APIPaths []string `json:"apiPaths"`
}

type endpointsV2 struct {
	V2 map[string]map[string]V2 `json:"v2"` // by app and deployment
}

// Bind returns the binding whose one key is cdappconfig.json. Of the
// parameters, only MountPath applies.
func (b Bundle) Bind(p Parameters, ca CA) (Binding, error) {
	if err := b.Check(); err != nil {
		return Binding{}, err
	}
	ca = ca.mounted(p)
	config := newAppConfig(b.environment)
	var addresses []Address
	entries := slices.Clone(b.own)
	for _, d := range b.Dependencies {
		entries = append(entries, d.Endpoints...)
		for _, e := range d.Endpoints {
			config.addV2(e, ca)
			addresses = append(addresses, allPortsOf(e))
		}
	}
	namesCA := false
	for _, e := range entries {
		namesCA = config.addV1(e, ca) || namesCA
	}
	if b.environment.TLS || namesCA && !b.environment.Declared {
		config.TLSCAPath, namesCA = ca.path(), true
	}

	var credentials struct {
		Config string `json:"cdappconfig.json"`
		CA     string `json:"ca.crt,omitempty"`
	}
	if p.MountPath != "" {
		if credentials.CA = ca.PEM; ca.PEM == "" && namesCA {
			return Binding{}, errNoCA
		}
	}
	text, err := json.Marshal(config)
	if err != nil {
		return Binding{}, err
	}
	credentials.Config = string(text)
	return newBinding(credentials, addresses...)
}

func newAppConfig(env catalog.Environment) *appConfig {
	port := cmp.Or(env.PublicPort, 8000)
	return &appConfig{
		PublicPort: port, WebPort: port, PrivatePort: cmp.Or(env.PrivatePort, 10000),
		MetricsPort: cmp.Or(env.MetricsPort, 9000), MetricsPath: cmp.Or(env.MetricsPath, "/metrics"),
		Logging:   logging{Type: "null"},
		Endpoints: []publicV1{}, PrivateEndpoints: []privateV1{},

		DependencyEndpoints:        endpointsV2{map[string]map[string]V2{}},
		PrivateDependencyEndpoints: endpointsV2{map[string]map[string]V2{}},
	}
}

func (c *appConfig) addV1(e catalog.Endpoint, ca CA) (namesCA bool) {
	p := e.Ports
	entry := privateV1{
		Name: e.Deployment.Name, App: e.App.Name, Hostname: e.Host,
		Port: p.Port, TLSPort: p.TLSPort, H2CPort: p.H2CPort, H2CTLSPort: p.H2CTLSPort,
	}
	if e.InCluster() && (p.TLSPort != 0 || p.H2CTLSPort != 0) {
		entry.TLSCAPath = ca.path()
	}
	if e.Kind == catalog.Private {
		c.PrivateEndpoints = append(c.PrivateEndpoints, entry)
	} else {
		public := publicV1{privateV1: entry, APIPaths: []string{}}
		if len(p.APIPaths) > 0 {
			public.APIPath, public.APIPaths = p.APIPaths[0], p.APIPaths
		}
		c.Endpoints = append(c.Endpoints, public)
	}
	return entry.TLSCAPath != ""
}

func (c *appConfig) addV2(e catalog.Endpoint, ca CA) {
	if e.Port == 0 {
		return
	}
	apps := c.DependencyEndpoints.V2
	if e.Kind == catalog.Private {
		apps = c.PrivateDependencyEndpoints.V2
	}
	if apps[e.App.Name] == nil {
		apps[e.App.Name] = map[string]V2{}
	}
	apps[e.App.Name][e.Deployment.Name] = NewV2(e, ca)
}

// allPortsOf is for a consumer of V1, which may choose any of them.
func allPortsOf(e catalog.Endpoint) Address {
	return newAddress(e.Host, e.Ports.Port, e.Ports.TLSPort, e.Ports.H2CPort, e.Ports.H2CTLSPort)
}
