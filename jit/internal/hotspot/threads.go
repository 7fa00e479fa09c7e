package hotspot

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/procstatus"
)

// maxKnownThreads bounds the index of threads, which keeps those that have ended until it is built anew.
const maxKnownThreads = 1 << 15

// threadNames finds the Java names of threads.
type threadNames struct {
	vm     *vm.VM
	shared *journal.Journal
	pid    int

	sharesIDs bool // the JVM is known to be in our PID namespace

	reader *vm.ThreadNames // nil until the JVM has started
	failed bool
	byTID  map[int32]vm.Thread // by the id in the JVM's own namespace
	listed bool                // all threads have been listed in this batch
}

func (n *threadNames) bytes() int { return 48 * len(n.byTID) }

// of returns "" for a thread that is not Java's, has ended, or cannot be read just now.
func (n *threadNames) of(thread code.Thread) string {
	if n.reader == nil && !n.open() {
		return ""
	}
	tid, lives := n.innerTID(thread.TID)
	if !lives {
		return ""
	}
	if known, ok := n.byTID[tid]; ok {
		if name := n.read(known, thread.Comm); name != "" {
			return name
		}
		delete(n.byTID, tid)
	}
	if n.listed {
		return ""
	}
	if len(n.byTID) >= maxKnownThreads || n.byTID == nil {
		n.byTID = map[int32]vm.Thread{}
	}
	for listed := range n.vm.Threads() {
		if n.byTID[listed.TID] = listed; listed.TID == tid {
			return n.read(listed, thread.Comm)
		}
	}
	n.listed = true
	return ""
}

// innerTID returns a thread's id in the JVM's own namespace.
func (n *threadNames) innerTID(tid int32) (inner int32, lives bool) {
	dir := fmt.Sprintf("/proc/%d/task/%d", n.pid, tid)
	if n.sharesIDs {
		return tid, unix.Access(dir, unix.F_OK) == nil
	}
	status, _ := os.ReadFile(dir + "/status")
	ids := procstatus.Numbers(string(status), "NSpid")
	if len(ids) == 0 {
		return 0, false
	}
	n.sharesIDs = len(ids) == 1
	return int32(ids[len(ids)-1]), true
}

func (n *threadNames) open() bool {
	if n.failed {
		return false
	}
	reader, err := n.vm.ThreadNames()
	if err == nil {
		n.reader = reader
	} else if n.failed = !errors.Is(err, vm.ErrStarting) && !n.vm.Gone(); n.failed {
		n.shared.AddProblem(fmt.Sprintf("threads have the kernel's names, as their Java names cannot be read: %v", err))
	}
	return err == nil
}

func (n *threadNames) read(thread vm.Thread, comm string) string {
	name, outdated := n.reader.Of(thread)
	// The JVM gives the kernel the start of each name, but for that of the main thread.
	if outdated && !strings.HasPrefix(name, comm) && name != "main" {
		return ""
	}
	return name
}
