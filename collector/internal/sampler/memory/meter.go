package memory

import (
	"fmt"
	"os"
	"time"

	"github.com/proffs/proffs/collector/internal/bpf"
)

// maxQueued bounds the waiting that is carried over from one reading to the next.
const maxQueued = 100 * time.Millisecond

// meter reads what a process uses.
type meter struct {
	pid     int32
	account *bpf.Account

	readAt time.Time
	totals usage         // without the wall time
	waited time.Duration // the first thread's total
	queued time.Duration // the part of that which has yet to be taken off
}

// read returns the usage since the last call, and fails once the process is gone. Time spent waiting for a CPU is left
// out, since on a crowded machine it would pass for time to spare.
func (m *meter) read() (usage, error) {
	const processClock = 2 // with the id, as clock_getcpuclockid makes it
	cpu, err := readClock(^m.pid<<3 | processClock)
	if err != nil {
		return usage{}, err
	}
	probes, frees := m.account.Usage()
	now, totals, waited := time.Now(), usage{cpu: cpu, probes: probes, frees: frees}, m.waited
	if text, err := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", m.pid)); err == nil { // it needs CONFIG_SCHED_INFO
		_, _ = fmt.Sscan(string(text), new(uint64), &waited)
	}
	used := totals.minus(m.totals)
	used.wall = now.Sub(m.readAt)
	// The kernel adds a wait to the total only when it ends.
	m.queued += waited - m.waited
	taken := min(m.queued, max(used.wall-used.cpu, 0))
	used.wall -= taken
	m.readAt, m.totals, m.waited, m.queued = now, totals, waited, min(m.queued-taken, maxQueued)
	return used, nil
}

func newMeter(pid int32, account *bpf.Account) *meter {
	m := &meter{pid: pid, account: account}
	_, _ = m.read() // the next reading fails too
	m.queued = 0
	return m
}
