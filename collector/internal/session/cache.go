package session

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/refusal"
)

const (
	cacheLen   = 8
	cacheBytes = 32 << 20 // beyond the two latest, which a comparison needs
	cacheIdle  = time.Minute
)

// identity changes whenever a file's content does.
type identity struct {
	device, inode     uint64
	size              int64
	modified, changed syscall.Timespec
}

func identityOf(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim}
}

// cache holds the sessions read lately, as every file opened below one asks for it again.
type cache struct {
	mu      sync.Mutex // guards the fields below
	entries []*cached  // latest first
	idle    *time.Timer
}

type cached struct {
	identity identity
	read     func() (*Session, error) // runs once, however many ask
	bytes    int
}

// get adds the session's memory to a lease: as it is read, or else all at once.
func (c *cache) get(id identity, lease *memory.Lease, read func(take func(bytes int) error) (*Session, error)) (*Session, error) {
	file := memory.File{Device: id.device, Inode: id.inode}
	for {
		own, total := false, 0
		entry := c.use(id, func() (*Session, error) {
			own = true
			return read(func(bytes int) error {
				total += bytes
				return memory.Take(lease, file, total)
			})
		})
		s, err := entry.read()
		c.keep(entry, s, err)
		switch {
		case own:
			return s, err
		case err == nil:
			return s, memory.Take(lease, file, s.bytes())
		case !isForMemory(err): // that was another reader's lease
			return nil, err
		}
	}
}

func (c *cache) keep(entry *cached, s *Session, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		entry.bytes = s.bytes()
	} else if refusal.CauseOf(err) == refusal.Failed || isForMemory(err) { // not the file's fault, so worth another try
		c.entries = slices.DeleteFunc(c.entries, func(e *cached) bool { return e == entry })
	}
	for n := len(c.entries); n > cacheLen || n > 2 && sizeOf(c.entries) > cacheBytes; n-- {
		c.entries = slices.Delete(c.entries, n-1, n)
	}
}

func isForMemory(err error) bool {
	return errors.Is(err, memory.ErrShort) || refusal.CauseOf(err) == refusal.NoResources
}

func (c *cache) trim(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n := len(c.entries); sizeOf(c.entries) > limit; n-- {
		c.entries = slices.Delete(c.entries, n-1, n)
	}
}

func (c *cache) use(id identity, read func() (*Session, error)) *cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := &cached{identity: id, read: sync.OnceValues(read)}
	if i := slices.IndexFunc(c.entries, func(e *cached) bool { return e.identity == id }); i >= 0 {
		entry = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	}
	c.entries = slices.Insert(c.entries, 0, entry)
	if c.idle == nil {
		c.idle = time.AfterFunc(cacheIdle, c.clear)
	}
	c.idle.Reset(cacheIdle)
	return entry
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}

func sizeOf(entries []*cached) (bytes int) {
	for _, entry := range entries {
		bytes += entry.bytes
	}
	return bytes
}
