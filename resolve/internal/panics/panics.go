// Package panics keeps a panic in a parser from costing more than the file or process at hand.
package panics

import (
	"log/slog"
	"runtime/debug"
)

// Recover logs a panic, and then calls failed if that is not nil. It must be deferred directly.
func Recover(log *slog.Logger, subject string, failed func()) {
	if reason := recover(); reason != nil {
		log.Error("internal error; please report it", "in", subject, "panic", reason, "stack", string(debug.Stack()))
		if failed != nil {
			failed()
		}
	}
}
