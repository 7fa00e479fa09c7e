package memory

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/probesite"
	"github.com/proffs/proffs/collector/internal/sampler/memory/allocator"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve"
)

const (
	// readTimeout bounds the reading of a file, which may be on a filesystem that does not answer.
	readTimeout = 10 * time.Second
	maxPlans    = 4096
)

// file is one that a process has mapped.
type file struct {
	handle   *os.File // nil if it needs no probes
	plan     *allocator.Plan
	text     uint64    // an address of its code
	mappedAt time.Time // when it was last seen there
	ready    bool      // its frees have their probes, and its calls may
	frees    links
	calls    links // empty between windows
}

// links is probes that are in a process.
type links []io.Closer

// attaching bounds the threads that wait in the kernel, which puts in one probe at a time.
var attaching = make(chan struct{}, 4)

func (l *links) add(account *bpf.Account, in *os.File, probes []bpf.Probe, atReturn bool) error {
	if len(probes) == 0 {
		return nil
	}
	attaching <- struct{}{}
	defer func() { <-attaching }()
	link, err := account.Attach(in, probes, atReturn)
	if err == nil {
		*l = append(*l, link)
	}
	return err
}

// close closes them side by side. Each takes its probes out at once, and then waits for the hits in progress.
func (l *links) close() {
	var closing sync.WaitGroup
	for _, link := range *l {
		closing.Go(func() { link.Close() })
	}
	closing.Wait()
	*l = nil
}

// content tells a file from one that has been written since, or that has taken over its inode.
type content struct {
	device, inode uint64
	size          int64
	changed       syscall.Timespec
}

// plans remembers the probes that each file needs. It is safe for concurrent use.
type plans struct {
	isHeap bool

	mu     sync.Mutex // guards the map
	byFile map[content]func() *allocator.Plan
}

// open returns the file of a mapping. It may block, but not for good.
func (p *plans) open(pid int32, m resolve.Mapping) (*file, error) {
	return foreign.Within(readTimeout, func() (*file, error) {
		handle, stat, err := openMapped(pid, m)
		if err != nil {
			return nil, err
		}
		f := &file{handle: handle, text: m.Start}
		if f.plan, err = p.planFor(handle, content{stat.Dev, stat.Ino, stat.Size, stat.Ctim}); err != nil || f.plan.IsEmpty() {
			handle.Close()
			f.handle = nil
		}
		return f, err
	}, func(late *file) { late.handle.Close() })
}

// openMapped tries map_files first, which survives deletion and needs privilege.
func openMapped(pid int32, m resolve.Mapping) (*os.File, *syscall.Stat_t, error) {
	proc, us := fmt.Sprintf("/proc/%d", pid), foreign.User{UID: uint32(os.Geteuid())}
	handle, err := us.Open(m.Path, foreign.Path(fmt.Sprintf("%s/map_files/%x-%x", proc, m.Start, m.End)))
	if errors.Is(err, os.ErrPermission) {
		handle, err = us.Open(m.Path, func(bool) (int, error) {
			root, err := foreign.Locate(proc + "/root")
			if err != nil {
				return -1, err
			}
			defer unix.Close(root)
			return foreign.LocateIn(root, strings.TrimPrefix(m.Path, "/"))
		})
	}
	if err != nil {
		return nil, nil, err
	}
	info, err := handle.Stat()
	if err == nil && info.Sys().(*syscall.Stat_t).Ino == m.Inode {
		return handle, info.Sys().(*syscall.Stat_t), nil
	}
	handle.Close()
	return nil, nil, errors.Join(err, os.ErrNotExist)
}

func (p *plans) planFor(handle *os.File, key content) (*allocator.Plan, error) {
	reader, err := foreign.NewReader(handle)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	find := p.byFile[key]
	if find == nil {
		if len(p.byFile) == maxPlans {
			clear(p.byFile)
		}
		find = sync.OnceValue(func() *allocator.Plan {
			var plan allocator.Plan
			if binary, err := probesite.Open(reader); err == nil { // what is no ELF file has no allocator
				plan = allocator.Find(binary, p.isHeap)
			}
			if reader.Err() != nil {
				return nil
			}
			return &plan
		})
		p.byFile[key] = find
	}
	p.mu.Unlock()
	if plan := find(); plan != nil {
		return plan, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byFile, key)
	return nil, unix.EIO
}
