// Package outbox carries the results of background goroutines to the goroutine that calls Resolver.Deliver.
package outbox

import (
	"log/slog"
	"sync"

	"github.com/proffs/proffs/resolve/internal/panics"
)

// Outbox is a queue of callbacks. The zero value is empty.
type Outbox struct {
	mu        sync.Mutex // guards callbacks
	callbacks []func()
}

// Post adds a callback. It may be called from any goroutine, with any lock held.
func (o *Outbox) Post(callback func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.callbacks = append(o.callbacks, callback)
}

// Run calls, in order, the callbacks posted so far. One that panics is logged, and the rest still run.
func (o *Outbox) Run(log *slog.Logger) {
	o.mu.Lock()
	callbacks := o.callbacks
	o.callbacks = nil
	o.mu.Unlock()
	for _, callback := range callbacks {
		func() {
			defer panics.Recover(log, "a finished job", nil)
			callback()
		}()
	}
}
