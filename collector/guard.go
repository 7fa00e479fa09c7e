package collector

import (
	"runtime/debug"
	"time"
)

// panicLogPause keeps a fault that comes with every sample from flooding the log.
const panicLogPause = time.Minute

// guard keeps a panic from costing more than the work at hand. It must be deferred directly, and mu is held.
func (e *engine) guard(failed func()) {
	reason := recover()
	if reason == nil {
		return
	}
	if now := time.Now(); now.Sub(e.panickedAt) >= panicLogPause {
		e.panickedAt = now
		e.log.Error("internal error; please report it", "panic", reason, "stack", string(debug.Stack()))
	}
	if failed != nil {
		failed()
	}
}

// guardGoroutine is guard for a goroutine that nobody waits for. It must be deferred directly, and mu is not held.
func (c *Collector) guardGoroutine() {
	if reason := recover(); reason != nil {
		c.log.Error("internal error; please report it", "panic", reason, "stack", string(debug.Stack()))
	}
}

// lose accounts for a record that could not be applied.
func (e *engine) lose(from feed) {
	if from.tracker {
		e.table.Distrust(e.applied)
	} else {
		from.source.spoiled++
	}
}

// locked runs work with mu held, which a panic releases.
func (c *Collector) locked(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	work()
}
