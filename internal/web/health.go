package web

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/serving"
)

var (
	staleDesc = prometheus.NewDesc("depbroker_stale_bindings", "Bindings whose credentials have changed since they were delivered.", nil, nil)
	goneDesc  = prometheus.NewDesc("depbroker_gone_bindings", "Bindings that have no credentials any more.", nil, nil)
	caDesc    = prometheus.NewDesc("depbroker_ca_by_path_bindings", "Bindings that name a CA's file and don't carry it.", nil, nil)
	moveDesc  = prometheus.NewDesc("depbroker_move_consumers", "Consumers of the apps that are moving, by how far they are.", []string{"step"}, nil)
	waitDesc  = prometheus.NewDesc("depbroker_move_waiting_consumers", "Consumers that serves names and that keep the local app, by reason.", []string{"reason"}, nil)
	downDesc  = prometheus.NewDesc("depbroker_move_targets_down", "Moves whose remote app is down while some consumer holds its address.", nil, nil)
)

// The first count after a reload reads the whole store, and anyone may scrape. So
// after a long count, the next waits restFactor times as long.
const (
	cheapCount = 20 * time.Millisecond
	restFactor = 20
	scrapeWait = 2 * time.Second
)

type counts struct {
	query.Health
	movers      map[query.Step]int
	waiting     map[string]int
	targetsDown int
}

// healthCollector counts stale and gone bindings, and the consumers of moves.
type healthCollector struct {
	platform func() query.Platform

	mu       sync.Mutex
	last     *counts       // nil while it cannot be known
	counting chan struct{} // closed when the count under way ends
	next     time.Time
}

func (*healthCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- staleDesc
	descs <- goneDesc
	descs <- caDesc
	descs <- moveDesc
	descs <- waitDesc
	descs <- downDesc
}

func (c *healthCollector) Collect(out chan<- prometheus.Metric) {
	if counting := c.start(); counting != nil {
		select {
		case <-counting:
		case <-time.After(scrapeWait): // the next scrape gets it
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last != nil {
		out <- gauge(staleDesc, c.last.Stale)
		out <- gauge(goneDesc, c.last.Gone)
		out <- gauge(caDesc, c.last.CAByPath)
		for _, step := range query.Steps {
			out <- gauge(moveDesc, c.last.movers[step], string(step))
		}
		for _, reason := range serving.WaitReasons {
			out <- gauge(waitDesc, c.last.waiting[reason], reason)
		}
		out <- gauge(downDesc, c.last.targetsDown)
	}
}

func (c *healthCollector) start() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.platform(); c.counting == nil && p.Catalog != nil && !time.Now().Before(c.next) {
		c.counting = make(chan struct{})
		go c.count(p)
	}
	return c.counting
}

func (c *healthCollector) count(p query.Platform) {
	start := time.Now()
	p.HardCoded = nil                             // it reads every pod, and no metric needs the verdict
	health, err := p.Health(context.Background()) // ends when the store is closed
	moves, movesErr := p.Moves(context.Background(), query.Paging{Limit: math.MaxInt})
	found := counts{Health: health, movers: map[query.Step]int{}, waiting: map[string]int{}}
	for _, move := range moves.Items {
		for step, count := range move.Consumers {
			found.movers[step] += count
		}
		for reason, count := range move.Waiting {
			found.waiting[reason] += count
		}
		if move.Failing() {
			found.targetsDown++
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last = nil; err == nil && movesErr == nil {
		c.last = &found
		c.next = time.Now().Add(restFactor * (time.Since(start) - cheapCount))
	}
	close(c.counting)
	c.counting = nil
}
