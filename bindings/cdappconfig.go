package bindings

import (
	"cmp"
	"encoding/json"
	"fmt"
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

	H2CPublicPort  int `json:"h2cPublicPort,omitempty"`
	H2CPrivatePort int `json:"h2cPrivatePort,omitempty"`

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
	return b.bind(p, ca, &appConfig{})
}

// Rebind is Bind for a consumer that already has a file. The entries of a
// required app that is now missing stay as they were in last, so that the app
// goes on starting, and all the others are today's. Entries that have only
// changed places keep their order, which is not worth a restart.
func (b Bundle) Rebind(p Parameters, ca CA, last Binding) (Binding, error) {
	var config appConfig
	files, _ := Files(last.Credentials)
	_ = json.Unmarshal([]byte(files[bundleKey]), &config) // with no file, there is nothing to keep
	binding, err := b.bind(p, ca, &config)
	// The file lists public and private endpoints apart, so it can't restore the order of
	// the reply's endpoints. If nothing else changed, the reply must equal the last one.
	if sameItems(binding.Endpoints, last.Endpoints) {
		binding.Endpoints = last.Endpoints
	}
	return binding, err
}

// sameItems ignores their order.
func sameItems[T any](a, b []T) bool {
	sorted := func(items []T) (texts []string) {
		for _, item := range items {
			texts = append(texts, fmt.Sprintf("%#v", item))
		}
		slices.Sort(texts)
		return texts
	}
	return len(a) == len(b) && slices.Equal(sorted(a), sorted(b))
}

func (b Bundle) bind(p Parameters, ca CA, last *appConfig) (Binding, error) {
	ca = ca.mounted(p)
	config := newAppConfig(b.environment)
	var addresses []Address
	for _, e := range b.own {
		config.addV1(e, ca)
	}
	for _, d := range b.asDeclared() {
		if d.IsMissing() {
			addresses = append(addresses, config.keep(d.Name, last)...)
		}
		for _, e := range d.Endpoints {
			config.addV1(e, ca)
			config.addV2(e, ca)
			// A consumer of V1 may choose any of the ports.
			addresses = append(addresses, newAddress(e.Host, e.Ports.Port, e.Ports.TLSPort, e.Ports.H2CPort, e.Ports.H2CTLSPort))
		}
	}
	if sameItems(config.Endpoints, last.Endpoints) && sameItems(config.PrivateEndpoints, last.PrivateEndpoints) {
		copy(config.Endpoints, last.Endpoints)
		copy(config.PrivateEndpoints, last.PrivateEndpoints)
	}
	namesCA := slices.ContainsFunc(config.allV1(), func(e privateV1) bool { return e.TLSCAPath != "" })
	// Clowder's Rails library takes the root's path to mean that every endpoint has TLS.
	allTLS := !slices.ContainsFunc(config.allV1(), func(e privateV1) bool {
		return e.TLSPort == 0 && e.H2CTLSPort == 0 && (b.Own() == nil || e.App != b.Own().Name)
	})
	if b.environment.TLS || namesCA && allTLS && !b.environment.Declared {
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
		H2CPublicPort: env.H2CPublicPort, H2CPrivatePort: env.H2CPrivatePort,
		MetricsPort: cmp.Or(env.MetricsPort, 9000), MetricsPath: cmp.Or(env.MetricsPath, "/metrics"),
		Logging:   logging{Type: "null"},
		Endpoints: []publicV1{}, PrivateEndpoints: []privateV1{},

		DependencyEndpoints:        endpointsV2{map[string]map[string]V2{}},
		PrivateDependencyEndpoints: endpointsV2{map[string]map[string]V2{}},
	}
}

func (c *appConfig) addV1(e catalog.Endpoint, ca CA) {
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
}

func (c *appConfig) allV1() []privateV1 {
	all := slices.Clone(c.PrivateEndpoints)
	for _, e := range c.Endpoints {
		all = append(all, e.privateV1)
	}
	return all
}

// keep copies an app's entries from an earlier file, and returns their addresses.
func (c *appConfig) keep(app string, last *appConfig) (addresses []Address) {
	c.Endpoints = append(c.Endpoints, slices.DeleteFunc(slices.Clone(last.Endpoints), func(e publicV1) bool { return e.App != app })...)
	c.PrivateEndpoints = append(c.PrivateEndpoints, slices.DeleteFunc(slices.Clone(last.PrivateEndpoints), func(e privateV1) bool { return e.App != app })...)
	if entries := last.DependencyEndpoints.V2[app]; entries != nil {
		c.DependencyEndpoints.V2[app] = entries
	}
	if entries := last.PrivateDependencyEndpoints.V2[app]; entries != nil {
		c.PrivateDependencyEndpoints.V2[app] = entries
	}
	for _, e := range last.allV1() {
		if e.App == app {
			addresses = append(addresses, newAddress(e.Hostname, e.Port, e.TLSPort, e.H2CPort, e.H2CTLSPort))
		}
	}
	return addresses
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
