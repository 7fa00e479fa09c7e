package engine

import (
	"context"
	"log/slog"
)

// maxLogWrites is how many records may wait for a log that nobody reads. Further ones are dropped.
const maxLogWrites = 64

// nonBlockingLog is for code that may log with the lock held. The log can be a full pipe.
type nonBlockingLog struct {
	slog.Handler
	writes chan struct{}
}

func newNonBlockingLog(log *slog.Logger) *slog.Logger {
	return slog.New(nonBlockingLog{log.Handler(), make(chan struct{}, maxLogWrites)})
}

func (l nonBlockingLog) Handle(ctx context.Context, record slog.Record) error {
	select {
	case l.writes <- struct{}{}:
		go func(record slog.Record) {
			defer func() { <-l.writes }()
			_ = l.Handler.Handle(ctx, record) // there is nowhere to report that logging failed
		}(record.Clone())
	default:
	}
	return nil
}
