package refine

import (
	"time"

	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/tables"
)

const (
	// overduePass is the age at which a pass is taken to be one over a huge or hung file.
	overduePass = 5 * time.Second
	// ampleShare is the memory for images from which several small files are scanned at a time.
	ampleShare = 32 << 20
)

// passes runs the passes of each image one after another. No pass uses the network.
type passes struct {
	lineReader
	cache  *images.Cache
	reader *tables.Reader
	// Large DWARF has its own limiter, as it would hold up the rest and multiply the memory.
	small, large limiter
	alone        limiter // for small DWARF as well, when memory is short
}

// request returns a pass that has not begun yet, and so will see all that has happened so far. im.mu is held.
func (p *passes) request(im image, search, withLines bool) *pass {
	if im.next == nil {
		im.next = &pass{asked: time.Now(), done: make(chan struct{})}
	}
	asked := im.next
	asked.search, asked.lines = asked.search || search, asked.lines || withLines
	if search {
		im.searchedAt = time.Now()
	}
	if im.running == nil {
		im.running, im.next = asked, nil
		go p.runAll(im, asked)
	}
	return asked
}

func (p *passes) runAll(im image, next *pass) {
	for next != nil {
		current := next
		p.run(im, current)
		im.mu.Lock()
		next = im.next
		im.running, im.next = next, nil
		im.mu.Unlock()
		close(current.done)
	}
}

func (p *passes) run(im image, asked *pass) {
	defer panics.Recover(p.log, im.Path(), nil)
	status := im.Status()
	search, lookUp := asked.search && status.LacksDebugFile(true), asked.lines && status.WithoutLines > 0
	if status.Tables == nil || !search && !lookUp {
		return
	}
	release := p.small.acquire()
	defer release()
	// Only now, as that takes a thread, and Go never ends one.
	asked.cost = cpuTimeOf(func() { p.improve(im, status, search, asked.lines, release) })
}

// improve calls release before it waits for the turn of large DWARF.
func (p *passes) improve(im image, status images.Status, search, withLines bool, release func()) {
	t := status.Tables
	b, _ := im.Open(status.Mapper) // without the binary, its build id may still find a debug file
	defer b.Close()
	access := im.AccessWithoutFile(status.Mapper, t)
	if b != nil {
		access = b.Access
	}
	source := b
	if t.DWARF != tables.OwnDWARF {
		source = p.locator.Find(t.Target, im.Path(), access)
		defer source.Close()
	}
	if source == nil {
		im.mu.Lock()
		im.failedMapper = status.Mapper
		im.mu.Unlock()
		return
	}
	if search && (!t.HasDebugFile || source.Stamp() != t.DebugStamp) {
		p.cache.Install(im.Image, p.reader.WithDebugFile(t, b, source))
	}
	if withLines {
		if debuginfo.HasLargeDWARF(source) {
			release()
			defer p.large.acquire()()
		} else if share := p.share.Load(); share > 0 && share < ampleShare {
			defer p.alone.acquire()()
		}
		p.addLines(im, source)
	}
}
