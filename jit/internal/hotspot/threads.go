package hotspot

import (
	"errors"
	"fmt"
	"os"
	"strings"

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
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", n.pid, thread.TID))
	ids := procstatus.Numbers(string(status), "NSpid")
	if len(ids) == 0 {
		return ""
	}
	tid := int32(ids[len(ids)-1])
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
