package bpf

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf/link"

	"github.com/proffs/proffs/jit"
)

// account is struct account of memory.h.
type account struct {
	pid                    atomic.Int32
	scale, window, execID  atomic.Uint32
	spent                  atomic.Int64
	frees, hotSpot         atomic.Uint64
	hasMappings, goMisread atomic.Uint64
	_                      uint64
}

// wholeScale is a scale of 1.
const wholeScale = 256

// Account is what the programs of a [Memory] know of one process.
type Account struct {
	memory *Memory
	index  uint16
	*account
}

// NewAccount returns one that samples nothing yet, or nil if all are in use.
func (m *Memory) NewAccount(pid int32) *Account {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.accounts) == 0 {
		return nil
	}
	a := m.accounts[0]
	m.accounts = m.accounts[1:]
	a.pid.Store(pid)
	a.hotSpot.Store(0)
	a.hasMappings.Store(0)
	a.goMisread.Store(0)
	return a
}

// Close gives it back. Its probes have been closed.
func (a *Account) Close() {
	a.scale.Store(0)
	a.memory.mu.Lock()
	defer a.memory.mu.Unlock()
	a.memory.accounts = append(a.memory.accounts, a)
}

// Attach puts probes into the process, or with atReturn, return probes. They last until the result is closed, which takes
// tens of milliseconds, or until this process ends.
func (a *Account) Attach(file *os.File, probes []Probe, atReturn bool) (io.Closer, error) {
	options := &link.UprobeMultiOptions{PID: uint32(a.pid.Load())}
	for _, p := range probes {
		options.Addresses, options.Cookies = append(options.Addresses, p.Offset), append(options.Cookies, p.cookie(a.index))
	}
	path := fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	if atReturn {
		return a.memory.link(path, (*link.Executable).UretprobeMulti, "proffs_return", options)
	}
	return a.memory.link(path, (*link.Executable).UprobeMulti, "proffs_call", options)
}

// SetScale has each sample stand for so many times its bytes. At 0, none is taken.
func (a *Account) SetScale(scale float64) {
	if a.scale.Load() == 0 {
		a.window.Add(1)
	}
	a.scale.Store(uint32(scale*wholeScale + 0.5))
}

// SetHotSpot must come before probes of RoleObject.
func (a *Account) SetHotSpot(l jit.HotSpotLayout) {
	a.hotSpot.Store(uint64(l.ClassName) | uint64(l.SymbolLength)<<16 | uint64(l.SymbolBody)<<32 | uint64(l.ThreadAllocated)<<48)
}

// MisreadGo reports whether a probe has found a Go runtime's structures to be other than it expects.
func (a *Account) MisreadGo() bool { return a.goMisread.Load() != 0 }

// Usage returns estimates of the time that the process has spent in probes, and of its calls of free. Both only grow.
func (a *Account) Usage() (spent time.Duration, frees uint64) {
	return time.Duration(a.spent.Load()), a.frees.Load()
}
