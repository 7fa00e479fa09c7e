package vm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Continuations is how to get from a carrier thread to the frames that its virtual thread has on the heap. It is struct
// config in bpf/walker.bpf.c, which explains the members.
type Continuations struct {
	Forwarding                             Forwarding
	OopBase, BadMask, InPause              uint64
	OopShift, NarrowOops, Generational     uint32
	ThreadSlot                             int32
	StackBase, Entry                       uint32
	Tail, Mounted                          uint32
	Parent, Size, SP, Bottom, ArgumentSize uint32
	Stack, Owner                           uint32
}

// Continuations takes the offset of JavaThread::_cont_entry, which the tables lack, and that of a thread's pointer from its
// pthread_t.
func (v *VM) Continuations(entry uint32, pointerOffset uint64) (Continuations, error) {
	if v.heapErr != nil {
		return Continuations{}, v.heapErr
	}
	if v.objects.zGenerational && code.Host == code.ARM64 {
		return Continuations{}, errors.New("proffs follows the references of generational ZGC only on x86-64")
	}
	continuation, err := v.readClass("jdk/internal/vm/Continuation")
	chunk, chunkErr := v.readClass("jdk/internal/vm/StackChunk")
	e, encodingErr := v.readEncodings()
	forwarding, forwardingErr := v.readForwarding()
	if err = cmp.Or(err, chunkErr, encodingErr, forwardingErr); err != nil {
		return Continuations{}, err
	}
	at := func(c *class, name string) uint32 { return uint32(c.field(name, &err)) }
	flag := map[bool]uint32{true: 1}
	c := Continuations{
		Forwarding: forwarding, OopBase: e.oopBase, BadMask: e.badMask, InPause: e.inPause,
		OopShift: uint32(e.oopShift), NarrowOops: flag[v.objects.narrowOops], Generational: flag[v.objects.zGenerational],
		ThreadSlot: v.threadSlot(pointerOffset), StackBase: uint32(v.threads.stackBase), Entry: entry,
		Tail: at(continuation, "tail"), Mounted: at(continuation, "mounted"),
		Parent: at(chunk, "parent"), Size: at(chunk, "size"), SP: at(chunk, "sp"),
		Bottom: uint32(chunk.offsets["bottom"]), Stack: uint32(chunk.instanceBytes), Owner: uint32(chunk.firstInjected),
	}
	if c.Bottom == 0 {
		c.ArgumentSize = at(chunk, "argsize")
	}
	return c, err
}

// EnterSpecial returns an address in the code of Continuation.enterSpecial, whose frame holds the ContinuationEntry.
func (v *VM) EnterSpecial() (uint64, error) {
	class, err := v.wellKnownClass("jdk/internal/vm/Continuation")
	if err != nil {
		return 0, err
	}
	methods, err := v.methodsOf(class)
	for _, address := range methods {
		if m, err := v.Method(address, nil); err == nil && m.Name == "jdk.internal.vm.Continuation.enterSpecial" {
			return v.memory.Word(address + v.classes.compiledEntry)
		}
	}
	return 0, cmp.Or(err, errNoMethod)
}

// threadSlot returns the distance from a thread pointer to where the C library keeps that thread's JavaThread, or 0. It
// is the same for all threads, so two that agree on it give it.
func (v *VM) threadSlot(pointerOffset uint64) int32 {
	const reach, maxTries = 4096, 8
	found := map[int]bool{}
	tries := 0
	for thread := range v.threadAddresses() {
		r := remote.Reader{Memory: v.memory}
		pointer := r.Number(r.Number(thread+v.threads.osThread, 8)+v.threads.pthread, 8)
		near, _ := v.memory.ReadSome(pointer, v.buffer(reach))
		if at := bytes.Index(near, binary.LittleEndian.AppendUint64(nil, thread)); at > 0 && at%8 == 0 {
			if found[at] {
				return int32(at) - int32(pointerOffset)
			}
			found[at] = true
		}
		if tries++; tries == maxTries {
			break
		}
	}
	return 0
}
