package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"

	"code.cloudfoundry.org/brokerapi/v13"
	"code.cloudfoundry.org/brokerapi/v13/domain"
	osb "github.com/pmorie/go-open-service-broker-client/v2"
	"github.com/pmorie/osb-broker-lib/pkg/broker"
	"github.com/pmorie/osb-broker-lib/pkg/metrics"
	"github.com/pmorie/osb-broker-lib/pkg/rest"
	skeletonserver "github.com/pmorie/osb-broker-lib/pkg/server"
	"github.com/prometheus/client_golang/prometheus"
	bolt "go.etcd.io/bbolt"
)

// The other brokers. Each is as small as its library allows: it has its catalog
// ready in the library's types, and checks no filter and no parameter.
const (
	brokerapiUpdate = "brokerapi, Update"
	brokerapiBatch  = "brokerapi, Batch"
	skeletonUpdate  = "osb-broker-lib, Update"
	skeletonBatch   = "osb-broker-lib, Batch"
	floor           = "floor"
	alwaysOK        = "always 200"

	peerUser, peerPassword = "user", "password"
)

var peers = []string{brokerapiUpdate, brokerapiBatch, skeletonUpdate, skeletonBatch}

// servePeer is the body of another broker's process.
func servePeer(name, catalogFile string) error {
	catalog, err := os.ReadFile(catalogFile)
	if err != nil {
		return err
	}
	db, err := bolt.Open("store.db", 0o600, nil)
	if err != nil {
		return err
	}
	store, log := records{db.Update}, slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if name == brokerapiBatch || name == skeletonBatch {
		store.transact = db.Batch
	}
	var handler http.Handler
	switch name {
	case brokerapiUpdate, brokerapiBatch:
		b := &brokerapiPeer{records: store}
		err = json.Unmarshal(catalog, &b.catalog)
		handler = brokerapi.New(b, log, brokerapi.BrokerCredentials{Username: peerUser, Password: peerPassword})
	case skeletonUpdate, skeletonBatch:
		handler, err = newSkeleton(store, catalog)
	case alwaysOK:
		handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	default:
		handler = newFloor(db, catalog)
	}
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err, listenErr); err != nil {
		return err
	}
	log.Info("listening", "url", "http://"+listener.Addr().String())
	return http.Serve(listener, handler)
}

// records keeps instances and bindings in a bucket each.
type records struct {
	transact func(func(*bolt.Tx) error) error
}

// create stores a request under a new id. With an instance, that must exist.
func (r records) create(bucket, id, instance string, request any) error {
	value, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return r.transact(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(bucket))
		switch {
		case err != nil:
			return err
		case instance != "" && tx.Bucket([]byte("instances")).Get([]byte(instance)) == nil:
			return fmt.Errorf("no instance %s", instance)
		case b.Get([]byte(id)) != nil:
			return fmt.Errorf("%s exists", id)
		}
		return b.Put([]byte(id), value)
	})
}

var peerCredentials = map[string]any{"uri": "https://app0-api.platform.svc:8443", "ca_certificate": "/cdapp/certs/service-ca.crt", "authenticated": false}

type brokerapiPeer struct {
	domain.ServiceBroker // nil: nothing else is measured
	records
	catalog struct{ Services []domain.Service }
}

func (b *brokerapiPeer) Services(context.Context) ([]domain.Service, error) {
	return b.catalog.Services, nil
}

func (b *brokerapiPeer) Provision(_ context.Context, id string, details domain.ProvisionDetails, _ bool) (domain.ProvisionedServiceSpec, error) {
	return domain.ProvisionedServiceSpec{}, b.create("instances", id, "", details)
}

func (b *brokerapiPeer) Bind(_ context.Context, instance, id string, details domain.BindDetails, _ bool) (domain.Binding, error) {
	return domain.Binding{Credentials: peerCredentials}, b.create("bindings", id, instance, details)
}

type skeletonPeer struct {
	broker.Interface // nil: nothing else is measured
	records
	catalog broker.CatalogResponse
}

func newSkeleton(store records, catalog []byte) (http.Handler, error) {
	b, registry, collector := &skeletonPeer{records: store}, prometheus.NewRegistry(), metrics.New()
	registry.MustRegister(collector)
	api, err := rest.NewAPISurface(b, collector)
	if err != nil {
		return nil, err
	}
	return skeletonserver.New(api, registry).Router, json.Unmarshal(catalog, &b.catalog)
}

func (*skeletonPeer) ValidateBrokerAPIVersion(string) error { return nil }

func (b *skeletonPeer) GetCatalog(*broker.RequestContext) (*broker.CatalogResponse, error) {
	return &b.catalog, nil
}

func (b *skeletonPeer) Provision(request *osb.ProvisionRequest, _ *broker.RequestContext) (*broker.ProvisionResponse, error) {
	return &broker.ProvisionResponse{}, b.create("instances", request.InstanceID, "", request)
}

func (b *skeletonPeer) Bind(request *osb.BindRequest, _ *broker.RequestContext) (*broker.BindResponse, error) {
	reply := &broker.BindResponse{BindResponse: osb.BindResponse{Credentials: peerCredentials}}
	return reply, b.create("bindings", request.BindingID, request.InstanceID, request)
}
