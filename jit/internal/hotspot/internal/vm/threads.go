package vm

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/proffs/proffs/jit/internal/remote"
)

// threadLayout covers JavaThread, OSThread and the list of threads.
type threadLayout struct {
	list                  uint64 // the address of a pointer to the first thread, or to a ThreadsList
	next                  uint64 // 0 if there is a ThreadsList
	length, array         uint64
	osThread, id, pthread uint64
	object, stackBase     uint64
	objectIsBehindHandle  bool
}

func newThreadLayout(t *tables) threadLayout {
	at := func(names ...string) uint64 { return uint64(t.offset(t.either(names...))) }
	l := threadLayout{
		osThread: at("JavaThread::_osthread", "Thread::_osthread"), id: at("OSThread::_thread_id"), pthread: at("OSThread::_pthread_id"),
		object: at("JavaThread::_threadObj"), objectIsBehindHandle: t.fields["JavaThread::_threadObj"].typeName == "OopHandle",
		stackBase: at("JavaThread::_stack_base", "Thread::_stack_base"),
	}
	if t.has("Threads::_thread_list") {
		l.list, l.next = t.static("Threads::_thread_list"), at("JavaThread::_next")
	} else {
		l.list, l.length, l.array = t.static("ThreadsSMRSupport::_java_thread_list"), at("ThreadsList::_length"), at("ThreadsList::_threads")
	}
	return l
}

// Thread is a JavaThread.
type Thread struct {
	Address uint64
	TID     int32 // in the JVM's PID namespace
}

// Threads yields the Java threads, the newest first. The list may change meanwhile, so it may miss some.
func (v *VM) Threads() iter.Seq[Thread] {
	return func(yield func(Thread) bool) {
		for address := range v.threadAddresses() {
			if tid, err := v.threadID(address); err == nil && !yield(Thread{address, tid}) {
				return
			}
		}
	}
}

func (v *VM) threadAddresses() iter.Seq[uint64] {
	const maxThreads = 1 << 15
	l := &v.threads
	return func(yield func(uint64) bool) {
		if v.heapErr != nil {
			return
		}
		r := remote.Reader{Memory: v.memory}
		head := r.Number(l.list, 8)
		if l.next != 0 {
			for i := 0; i < maxThreads && r.Err == nil && head != 0 && yield(head); i++ {
				head = r.Number(head+l.next, 8)
			}
			return
		}
		array, length := r.Number(head+l.array, 8), r.Number(head+l.length, 4)
		raw := make([]byte, 8*min(length, maxThreads))
		if r.Fill(array, raw); r.Err != nil {
			return
		}
		for at := len(raw) - 8; at >= 0; at -= 8 {
			if !yield(binary.LittleEndian.Uint64(raw[at:])) {
				return
			}
		}
	}
}

func (v *VM) threadID(thread uint64) (int32, error) {
	r := remote.Reader{Memory: v.memory}
	tid := r.Number(r.Number(thread+v.threads.osThread, 8)+v.threads.id, 4)
	return int32(tid), r.Err
}

// ThreadNames reads the names of java.lang.Thread objects.
type ThreadNames struct {
	vm        *VM
	encodings encodings
	name      uint64
	strings   stringLayout
}

// ThreadNames fails with ErrStarting until the JVM has loaded its first classes.
func (v *VM) ThreadNames() (*ThreadNames, error) {
	if v.heapErr != nil {
		return nil, v.heapErr
	}
	thread, err := v.readClass("java/lang/Thread")
	text, textErr := v.readClass("java/lang/String")
	if err = cmp.Or(err, textErr); err != nil {
		return nil, err
	}
	n := &ThreadNames{vm: v}
	n.encodings, err = v.readEncodings()
	n.name, n.strings = thread.field("name", &err), stringLayout{text.address, text.field("value", &err), text.offsets["coder"]}
	return n, err
}

// Of returns a thread's name, or "" if it has ended or its objects moved meanwhile. If outdated is set, the name was
// reached by a reference that ZGC has not yet brought up to date, and may be some other string.
func (n *ThreadNames) Of(thread Thread) (name string, outdated bool) {
	const maxCharacters = 256
	r := objectReader{VM: n.vm, Reader: remote.Reader{Memory: n.vm.memory}, encodings: n.encodings}
	follow := func() []uint64 {
		slot := thread.Address + n.vm.threads.object
		if n.vm.threads.objectIsBehindHandle {
			slot = r.Number(slot, 8)
		}
		object := r.root(slot)
		text := r.reference(object + n.name)
		return []uint64{object, text, r.reference(text + n.strings.value), r.Number(n.encodings.inPause, 1)}
	}
	before := follow()
	name = r.text(before[1], n.strings, maxCharacters)
	after := follow()
	if tid, err := n.vm.threadID(thread.Address); cmp.Or(err, r.Err) != nil || tid != thread.TID || !slices.Equal(before, after) || after[3] != 0 {
		return "", false
	}
	return name, r.outdated
}
