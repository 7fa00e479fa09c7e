package lifecycle

import (
	"time"

	"github.com/proffs/proffs/collector/internal/guard"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/sampler"
)

// cpuCheckPause is how long a new CPU may go uncounted. The kernel sends no record of one.
const cpuCheckPause = pace.Dormant

// WatchCPUs extends the counters to the CPUs that come online, until quit is closed.
func (c *Commands) WatchCPUs(quit <-chan struct{}) {
	for logged := (failures{}); ; {
		select {
		case <-time.After(pace.UntilMultiple(cpuCheckPause, time.Now())):
			if online, err := c.machine.OnlineCPUs(); err == nil { // otherwise the next look may tell
				logged = c.addCPUs(online, logged)
			}
		case <-quit:
			return
		}
	}
}

// failures is why samplers could not be extended. Each reason is logged once.
type failures map[sampler.CPUAdder]string

func (c *Commands) addCPUs(online []int, logged failures) (failed failures) {
	log := c.do.log
	defer guard.Recover(log)
	c.mu.Lock()
	defer c.mu.Unlock()
	failed, missedRecords := failures{}, false
	for _, k := range c.do.sync.All() {
		state := k.State()
		adder, ok := state.Sampler.(sampler.CPUAdder)
		if !ok {
			continue
		}
		switch fresh, err := adder.AddCPUs(online); {
		case err != nil:
			if failed[adder] = err.Error(); failed[adder] != logged[adder] {
				log.Warn("new CPUs are not counted", "counter", k.Name, "cpus", fresh, "error", err)
			}
		case len(fresh) > 0:
			log.Info("new CPUs are counted", "counter", k.Name, "cpus", fresh)
			missedRecords = missedRecords || state.Running && state.Sampler.Info().Tracker != nil
		}
	}
	if missedRecords { // of what was mapped on those CPUs so far
		c.do.rescan(c.do.trackers())
	}
	return failed
}
