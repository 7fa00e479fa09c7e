// Package background runs the work of a request on its own goroutine, so that the request can be interrupted while the
// work goes on.
package background

import (
	"log/slog"
	"runtime/debug"

	"github.com/proffs/proffs/collector/refusal"
)

// Start runs work and sends its result, whether or not anyone still waits. A panic is logged, and becomes an error.
func Start(log *slog.Logger, work func() error) <-chan error {
	result := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				LogPanic(log, cause)
				result <- refusal.New(refusal.Failed, "this hit a fault in proffs; see the file log")
			}
		}()
		result <- work()
	}()
	return result
}

// LogPanic logs a recovered panic with its stack.
func LogPanic(log *slog.Logger, cause any) {
	log.Error("a request failed through a fault in proffs", "panic", cause, "stack", string(debug.Stack()))
}
