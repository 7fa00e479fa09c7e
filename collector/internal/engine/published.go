package engine

import (
	"fmt"

	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/sampler"
)

// Given returns the settings as they were given.
func (e *Engine) Given() option.Settings { return *e.given.Load() }

// Settings returns those in force. It takes no lock, so that it never waits for a drain.
func (e *Engine) Settings() option.Settings { return *e.settings.Load() }

// SetSettings replaces them. It is for one goroutine at a time, and takes the lock only to change jit.
func (e *Engine) SetSettings(given option.Settings) {
	settings := given
	if e.allowedMemory != nil {
		settings.Memory = min(given.Memory, max(e.allowedMemory(), option.LeastMemory))
	}
	wasGiven, old := e.given.Swap(&given), e.settings.Swap(&settings)
	if settings.Memory < given.Memory && (old == nil || old.Memory != settings.Memory || wasGiven.Memory != given.Memory) {
		e.log.Warn(fmt.Sprintf("proffs keeps to memory=%dM, as its cgroup has no room for %dM; raise the service's MemoryMax= or the container's "+
			"limit to %dM, and then set memory= again", settings.Memory>>20, given.Memory>>20, (given.Memory*5/4+1<<20-1)>>20))
	}
	e.pool.SetSetting(int(settings.Memory))
	if old == nil || old.JIT != settings.JIT {
		e.Do(func() { e.pipeline.Resolver.SetJIT(settings.JIT == option.On) })
	}
}

// Listed is a counter as the latest command left it.
type Listed struct {
	Name       string
	Definition sampler.Definition
	Running    bool
}

// List returns the counters in the order of All. It takes no lock, so that ctl answers however long a drain takes.
func (e *Engine) List() []Listed { return *e.listed.Load() }

// change is Do for work that may change what List returns.
func (e *Engine) change(work func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	work()
	var list []Listed
	for _, k := range e.all() {
		list = append(list, Listed{k.Name, k.def, k.running})
	}
	e.listed.Store(&list)
}
