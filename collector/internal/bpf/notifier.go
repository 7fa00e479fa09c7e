package bpf

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

const (
	// sampleLag outlasts the writing of the sample that follows a record, and the lag of a drain.
	sampleLag = 3 * time.Millisecond
	// notifyPause bounds the wake-ups of a machine that starts processes all the time.
	notifyPause = 50 * time.Millisecond
)

// notifier calls a function when a BPF ring buffer has records. It does not read them. It waits in Go's network poller,
// for the reason that perf.Poller gives.
type notifier struct {
	file  *os.File
	pages [2][]byte // each starts with a position: the consumer's, and the producer's
}

func newNotifier(ring *ebpf.Map, notify func()) (*notifier, error) {
	fd, err := unix.FcntlInt(uintptr(ring.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true) // so that NewFile registers it with the poller
	n := &notifier{file: os.NewFile(uintptr(fd), "wake-ups")}
	raw, noRaw := n.file.SyscallConn()
	err = errors.Join(err, noRaw)
	for i, access := range []int{unix.PROT_READ | unix.PROT_WRITE, unix.PROT_READ} {
		if page := os.Getpagesize(); err == nil {
			n.pages[i], err = unix.Mmap(fd, int64(i*page), page, access, unix.MAP_SHARED)
		}
	}
	if err != nil {
		n.close()
		return nil, err
	}
	go n.run(raw, notify)
	return n, nil
}

func (n *notifier) run(raw syscall.RawConn, notify func()) {
	for last := (time.Time{}); raw.Read(n.consume) == nil; last = time.Now() { // until close
		time.Sleep(max(sampleLag, notifyPause-time.Since(last)))
		notify()
	}
}

// consume reports whether there were records. The kernel signals only a record that finds all before it consumed.
func (n *notifier) consume(uintptr) bool {
	consumer, producer := (*atomic.Uint64)(unsafe.Pointer(&n.pages[0][0])), (*atomic.Uint64)(unsafe.Pointer(&n.pages[1][0]))
	produced := producer.Load()
	return consumer.Swap(produced) != produced
}

// close may be called on nil.
func (n *notifier) close() {
	if n == nil {
		return
	}
	n.file.Close() // which waits for a consume in progress
	for _, page := range n.pages {
		_ = unix.Munmap(page) // it fails only for one that was not mapped
	}
}
