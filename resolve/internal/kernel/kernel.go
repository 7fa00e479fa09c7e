// Package kernel names kernel addresses, and keeps up with modules and BPF programs.
package kernel

import (
	"encoding/binary"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/kallsyms"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	moduleCheckPause = 5 * time.Second
	maxSites         = 1 << 16
)

// Names holds the sites of kernel code. Its symbols are read when first needed. Any goroutine may use it.
type Names struct {
	registry *sites.Registry
	log      *slog.Logger
	table    *kallsyms.Table
	buildID  string
	loadOnce sync.Once
	loaded   chan struct{}
	checking atomic.Bool

	mu        sync.Mutex // guards the rest
	byAddress map[uint64]*sites.Site
	byName    map[string]*sites.Site // one site a function, so that no kernel address is kept in a profile
	failure   error
	unread    map[uint64]*sites.Site // by address, made during a transient failure, and to be renamed after it
	sawNew    bool                   // a new address has come since the modules were last checked
	checkedAt time.Time
	// stale means that generated code may have come or gone unseen. Reading all names again is slow, so each time
	// doubles the pause before the next.
	stale       bool
	rereadAt    time.Time
	rereadPause time.Duration
}

// New returns Names that has read no symbols yet.
func New(registry *sites.Registry, log *slog.Logger) *Names {
	notes, _ := os.ReadFile("/sys/kernel/notes") // with no sysfs, the kernel goes without a build id
	return &Names{
		registry: registry, log: log, table: kallsyms.New(), loaded: make(chan struct{}),
		buildID:   symtab.BuildIDInNotes(notes, 4, binary.NativeEndian),
		byAddress: map[uint64]*sites.Site{}, byName: map[string]*sites.Site{}, unread: map[uint64]*sites.Site{},
	}
}

// Bytes returns the memory of the symbol table.
func (k *Names) Bytes() int { return k.table.Bytes() }

// AllowBPF lets it ask the kernel for each function that is hit, unless it has read all names already.
func (k *Names) AllowBPF() { k.table.AllowBPF() }

// Close unloads what AllowBPF has led to.
func (k *Names) Close() { k.table.Close() }

// Ready starts to read the names, waits for that if told to, and reports whether they have been read.
func (k *Names) Ready(wait bool) bool {
	select {
	case <-k.loaded:
		return true
	default:
	}
	k.loadOnce.Do(func() {
		go func() {
			defer close(k.loaded)
			k.load()
		}()
	})
	if !wait {
		return false
	}
	<-k.loaded // kallsyms comes from memory and cannot hang
	return true
}

func (k *Names) load() {
	defer panics.Recover(k.log, sites.KernelImage, nil)
	err := k.table.Load()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.failure = err
	clear(k.byAddress)
	if elffile.IsTransient(err) {
		return
	}
	var renamed []*sites.Site
	var places []*sites.Place
	for address, site := range k.unread {
		renamed, places = append(renamed, site), append(places, k.lookUp(address).Place())
	}
	clear(k.unread)
	k.registry.Rename(renamed, places)
}

// At returns the site of an address.
func (k *Names) At(address uint64) *sites.Site {
	k.mu.Lock()
	defer k.mu.Unlock()
	if site := k.byAddress[address]; site != nil {
		return site
	}
	if len(k.byAddress) >= maxSites {
		clear(k.byAddress)
		clear(k.byName)
	}
	k.sawNew = true
	site := k.lookUp(address)
	k.stale = k.stale || (sites.Unnamed(site.Place()) && k.failure == nil)
	if place := site.Place(); sites.Unnamed(place) && elffile.IsTransient(k.failure) && len(k.unread) < maxSites {
		if k.unread[address] == nil {
			waiting := *place
			waiting.Hint = "the kernel's names could not be read just now, and will follow: " + k.failure.Error()
			k.unread[address] = k.registry.New(&waiting, steps.Steps{})
		}
		site = k.unread[address]
	}
	k.byAddress[address] = site
	return site
}

func (k *Names) lookUp(address uint64) *sites.Site {
	name, hint := sites.Unknown, "some kernel code has no symbol in /proc/kallsyms"
	if symbol, ok := k.table.Lookup(address); ok {
		name, hint = symbol, ""
	} else if k.failure != nil && !elffile.IsTransient(k.failure) {
		hint = k.failure.Error()
	}
	return k.function(name, hint)
}

// Function returns the site of a kernel function, or of a marker that counts as one.
func (k *Names) Function(name string) *sites.Site {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.function(name, "")
}

func (k *Names) function(name, hint string) *sites.Site {
	site := k.byName[name]
	if site == nil {
		place := &sites.Place{Image: sites.KernelImage, BuildID: k.buildID, Tier: sites.Kernel, Frames: []sites.Frame{{Method: name}}, Hint: hint}
		site = k.registry.New(place, steps.Steps{})
		k.byName[name] = site
	}
	return site
}

// Add records generated kernel code, such as a BPF program.
func (k *Names) Add(address, size uint64, name string) {
	k.table.Add(address, size, name)
	k.forgetAddresses()
}

// Remove records that such code was freed.
func (k *Names) Remove(address uint64) {
	k.table.Remove(address)
	k.forgetAddresses()
}

// MarkStale says that records of generated kernel code have been missed.
func (k *Names) MarkStale() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stale, k.rereadAt, k.checkedAt, k.sawNew = len(k.byName) > 0, time.Time{}, time.Time{}, false
	clear(k.byAddress)
}

func (k *Names) forgetAddresses() {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.byAddress)
}

// CheckModules reads the names again if a module has come or gone, or they could not be read for the moment.
// The kernel sends no record of a module.
func (k *Names) CheckModules(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	retry := elffile.IsTransient(k.failure)
	if due := retry || k.sawNew && now.Sub(k.checkedAt) >= moduleCheckPause; !due || !k.checking.CompareAndSwap(false, true) {
		return
	}
	k.sawNew, k.checkedAt = false, now
	if k.stale && now.After(k.rereadAt) {
		k.rereadPause = min(max(2*k.rereadPause, moduleCheckPause), time.Hour)
		retry, k.stale, k.rereadAt = true, false, now.Add(k.rereadPause)
	}
	go func() {
		defer k.checking.Store(false)
		defer panics.Recover(k.log, sites.KernelImage, nil)
		if retry || k.table.Stale() {
			k.load()
		}
	}()
}
