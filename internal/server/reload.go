package server

import (
	"log/slog"

	"github.com/depbroker/depbroker/broker"
	"github.com/depbroker/depbroker/internal/inspect"
	"github.com/depbroker/depbroker/internal/source"
)

func reload(log *slog.Logger, b *broker.Broker, loaded source.Result, err error) {
	if err == nil {
		err = b.Update(loaded.Catalog, loaded.Policies)
	}
	if err == nil {
		announce(log, b, loaded)
		return
	}
	problems := source.Problems(err)
	b.Report(problems)
	for _, p := range problems {
		log.Error("reload failed; the last good catalog stays", "problem", p.String())
	}
}

// announce logs last, so that whoever waits for the line finds the metrics set.
func announce(log *slog.Logger, b *broker.Broker, loaded source.Result) {
	b.Report(loaded.HeldBack)
	inspect.Log(log, loaded)
	log.Info("catalog loaded", "apps", len(loaded.Catalog.Offerings()))
}
