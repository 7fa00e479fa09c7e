// Package guard keeps a panic from ending the daemon, and with it everybody's samples.
package guard

import (
	"log/slog"
	"runtime/debug"
	"time"
)

const message = "internal error; please report it"

// Recover logs a panic of a goroutine that nobody waits for. It must be deferred directly.
func Recover(log *slog.Logger) {
	if reason := recover(); reason != nil {
		log.Error(message, "panic", reason, "stack", string(debug.Stack()))
	}
}

// Limited is for work in which a fault may come with every sample. It logs at most once a minute, and is for one
// goroutine at a time.
type Limited struct {
	Log      *slog.Logger
	loggedAt time.Time
}

// Recover logs a panic, and then calls failed unless that is nil. It must be deferred directly.
func (g *Limited) Recover(failed func()) {
	reason := recover()
	if reason == nil {
		return
	}
	if g.isDue() {
		g.Log.Error(message, "panic", reason, "stack", string(debug.Stack()))
	}
	if failed != nil {
		failed()
	}
}

// Report logs a panic that a counter's store has turned into an error.
func (g *Limited) Report(counter string, err error) {
	if g.isDue() {
		g.Log.Error(message, "counter", counter, "panic", err)
	}
}

func (g *Limited) isDue() bool {
	due := time.Since(g.loggedAt) >= time.Minute
	if due {
		g.loggedAt = time.Now()
	}
	return due
}
