package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/store"
)

// metrics are served without credentials, so no label names an app or a
// namespace.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	refusals *prometheus.CounterVec
	latency  *prometheus.HistogramVec
}

func newMetrics(counts ...prometheus.Collector) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	registry.MustRegister(counts...)
	factory := promauto.With(registry)
	m := &metrics{
		registry: registry,
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "depbroker_requests_total", Help: "Requests answered, by operation and HTTP status.",
		}, []string{"operation", "status"}),
		refusals: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "depbroker_refusals_total", Help: "Requests refused, by cause.",
		}, []string{"cause"}),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "depbroker_request_duration_seconds", Help: "Time taken to answer a request, by operation.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
		}, []string{"operation"}),
	}
	for _, cause := range refusalCauses {
		m.refusals.WithLabelValues(cause) // so that a rate sees the first
	}
	return m
}

// observer returns the function that counts one operation's requests.
func (m *metrics) observer(operation string) func(status int, took time.Duration) {
	latency := m.latency.WithLabelValues(operation)
	return func(status int, took time.Duration) {
		m.requests.WithLabelValues(operation, strconv.Itoa(status)).Inc()
		latency.Observe(took.Seconds())
	}
}

var (
	instancesDesc = prometheus.NewDesc("depbroker_instances", "Instances in the store.", nil, nil)
	bindingsDesc  = prometheus.NewDesc("depbroker_bindings", "Bindings in the store.", nil, nil)
)

type recordCollector struct{ store store.Store }

func (recordCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- instancesDesc
	descs <- bindingsDesc
}

// Collect leaves the counts out while the store is away: a zero would be a lie.
func (c recordCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if count, err := c.store.Count(ctx); err == nil {
		out <- gauge(instancesDesc, count.Instances)
		out <- gauge(bindingsDesc, count.Bindings)
	}
}

var (
	readyDesc    = prometheus.NewDesc("depbroker_ready", "1 once the broker has a catalog to serve, else 0.", nil, nil)
	revisionDesc = prometheus.NewDesc("depbroker_catalog_info", "1, with a digest of the apps and policies in service.", []string{"revision"}, nil)
	loadedDesc   = prometheus.NewDesc("depbroker_reload_timestamp_seconds", "When the catalog in service was loaded.", nil, nil)
	successDesc  = prometheus.NewDesc("depbroker_reload_success", "1 if the last load of the manifests and the other reloaded files had no error, else 0.", nil, nil)
	caInfoDesc   = prometheus.NewDesc("depbroker_ca_info", "1, with the checksum of the CA file that bindings are made from.", []string{"sha256"}, nil)
	expiryDesc   = prometheus.NewDesc("depbroker_certificate_expiry_timestamp_seconds", "When the CA, or the serving certificate, expires.", []string{"certificate"}, nil)
)

// snapshotCollector describes the snapshot in service.
type snapshotCollector struct{ broker *core.Broker }

func (snapshotCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{readyDesc, revisionDesc, loadedDesc, successDesc, caInfoDesc, expiryDesc} {
		descs <- desc
	}
}

func (c snapshotCollector) Collect(out chan<- prometheus.Metric) {
	s := c.broker.Current.Load()
	var ready, loaded, success float64
	if s.Catalog != nil {
		ready, loaded = 1, float64(s.Loaded.UnixNano())/1e9
		out <- gauge(revisionDesc, 1, s.Revision)
	}
	if len(s.Problems) == 0 {
		success = 1
	}
	out <- gauge(readyDesc, ready)
	out <- gauge(loadedDesc, loaded)
	out <- gauge(successDesc, success)
	if s.CABundle != nil {
		out <- gauge(caInfoDesc, 1, fmt.Sprintf("%x", sha256.Sum256(s.CABundle.Text)))
		out <- gauge(expiryDesc, s.CABundle.Expires.Unix(), "ca")
	}
	if s.Certificate != nil {
		out <- gauge(expiryDesc, s.Certificate.Leaf.NotAfter.Unix(), "serving")
	}
}

func gauge[T int | int64 | float64](desc *prometheus.Desc, value T, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}
