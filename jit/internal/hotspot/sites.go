package hotspot

import (
	"errors"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/lru"
)

// rereadPause spaces out the readings of what seldom grows, and is dear to read.
const rereadPause = code.Time(50 * time.Millisecond)

var errForeignScope = errors.New("the outermost scope of compiled code is not its own method")

// siteKey is an address shifted left by one. The low bit is set for an interrupted PC, and clear for a return address.
type siteKey uint64

func keyOf(pc uint64, interrupted bool) siteKey {
	if interrupted {
		return siteKey(pc<<1 | 1)
	}
	return siteKey(pc << 1)
}

// site is how to name and unwind one address of one blob.
type site struct {
	blob      *blob
	rules     []frames.Rule
	name      *code.Name  // nil until it is seen running, and always in the interpreter
	scopes    *[]vm.Scope // until it has a name; nil if there are none
	usedAt    code.Time
	phase     frames.Phase
	maySaveSP bool
	ownsName  bool // no other site has its name
	ownsRules bool

	// For a return address:
	callsJava   bool   // a Java method may return here
	followsCall bool   // a call instruction ends here
	entryOffset uint32 // of JavaThread::_cont_entry, if this is the return barrier
	target      uint64 // what was called, where the code says
}

func (s *site) bytes() int {
	const siteBytes, ruleBytes = 112, 56 // the first with its entry in a map
	bytes := siteBytes
	if s.ownsRules {
		bytes += ruleBytes * cap(s.rules)
	}
	if s.ownsName {
		bytes += nameBytes + frameBytes*len(s.name.Frames)
	} else if s.scopes != nil {
		bytes += 24 + 16*cap(*s.scopes)
	}
	return bytes
}

func (s *site) isReturnBarrier() bool { return s.entryOffset != 0 }

func (s *site) interpreted() bool { return s.blob.Name == interpreterName }

// siteCache holds what has been worked out for each address, from its PcDesc and the instructions around it.
type siteCache struct {
	vm         *vm.VM
	blobs      *blobCache
	trampoline *code.Name

	byKey             map[siteKey]*site
	bytes             int
	interpreter       vm.Interpreter // empty until a sample reaches it
	interpreterReadAt code.Time
	stubs             stubNames
}

func newSiteCache(v *vm.VM, blobs *blobCache, stubList uint64) *siteCache {
	trampoline := &code.Name{Frames: []code.Frame{{Method: "call_to_interpreter"}}}
	return &siteCache{vm: v, blobs: blobs, trampoline: trampoline, byKey: map[siteKey]*site{}, stubs: stubNames{list: stubList}}
}

// count also notes in each blob when its sites were last used.
func (sc *siteCache) count(census *lru.Census) {
	for _, s := range sc.byKey {
		if !s.blob.gone {
			s.blob.usedAt = max(s.blob.usedAt, s.usedAt)
			census.Add(s.usedAt, s.bytes())
		}
	}
}

// evict drops the sites of freed blobs, and those that have not been used after a time.
func (sc *siteCache) evict(cutoff code.Time) {
	kept := map[siteKey]*site{}
	for key, s := range sc.byKey {
		if s.blob.gone || s.usedAt <= cutoff {
			sc.drop(s)
		} else {
			kept[key] = s
		}
	}
	sc.byKey = kept
}

func (sc *siteCache) drop(s *site) {
	if sc.bytes -= s.bytes(); s.ownsName {
		sc.blobs.dropped.add(s.name)
	}
}

// at returns what is known of an address of the code cache. That its blob was there at t has still to be proved.
func (sc *siteCache) at(pc uint64, interrupted bool, t code.Time) (*site, error) {
	key := keyOf(pc, interrupted)
	if s := sc.byKey[key]; s != nil {
		if there, err := sc.blobs.stillThere(s.blob, t); there || err != nil {
			s.usedAt = t
			return s, err
		}
		sc.drop(s)
		delete(sc.byKey, key)
	}
	b, err := sc.blobs.at(pc, t)
	if err != nil {
		return nil, err
	}
	s := &site{blob: b, usedAt: t}
	switch {
	case b.damage != nil:
		err = b.damage
	case b.IsMethod:
		if err = sc.readMethodSite(s, pc, interrupted); errors.Is(err, vm.ErrDebugInfo) || errors.Is(err, errForeignScope) {
			b.damage = err
		}
	case s.interpreted():
		err = sc.readInterpreterSite(s, pc, interrupted)
	default:
		err = sc.readStubSite(s, pc, interrupted)
	}
	if err != nil {
		return nil, err
	}
	if s.ownsRules = !b.IsMethod || s.rules != nil && !slices.Equal(s.rules, b.safepointRules); !s.ownsRules {
		s.rules = b.safepointRules
	}
	sc.bytes += s.bytes()
	sc.byKey[key] = s
	return s, nil
}

// inInterpreter reports whether a return address is the interpreter's.
func (sc *siteCache) inInterpreter(pc uint64, t code.Time) bool {
	s, err := sc.at(pc, false, t)
	return err == nil && s.interpreted()
}

// readAround reads the debug information at an address, and the code near it.
func (sc *siteCache) readAround(b *blob, pc uint64, interrupted bool, before, after uint64) (vm.PCInfo, frames.Code, error) {
	near := vm.Range{Start: pc - min(before, pc-b.Code.Start), End: pc + min(after, b.Code.End-pc)}
	info, err := sc.vm.Describe(&b.Blob, pc, interrupted, near)
	return info, frames.Code{ABI: abiOf(sc.vm), Address: near.Start, Bytes: info.Code, BlobStart: b.Code.Start, BlobEnd: b.Code.End}, err
}

func (sc *siteCache) readMethodSite(s *site, pc uint64, interrupted bool) error {
	b := s.blob
	info, near, err := sc.readAround(b, pc, interrupted, frames.MethodBefore, frames.MethodAfter)
	if err != nil {
		return err
	}
	// This is what shows that a JVM's debug information is being read rightly.
	if n := len(info.Scopes); n > 0 && b.Method != 0 && info.Scopes[n-1].Method != b.Method {
		return errForeignScope
	}
	if scopes := info.Scopes; len(scopes) > 0 {
		s.scopes = &scopes
	}
	if !interrupted {
		s.target, s.followsCall = frames.CallBefore(near, pc)
		// With DebugNonSafepoints a PcDesc may also follow a call that is no safepoint.
		atSafepoint := info.Described && !sc.vm.EveryPCDescribed
		s.callsJava = info.Described || b.IsWrapper && s.followsCall || slices.Contains(b.DeoptHandlers[:], pc)
		if atSafepoint || s.callsJava && !info.Described {
			return nil
		}
	}
	switch {
	case b.Trampolines.Contains(pc) && code.Host == code.ARM64: // where far calls have them too, and a call pushes nothing
		return nil
	case b.Trampolines.Contains(pc):
		// This is the stub of a call to an interpreted callee, so this method's own frame is the caller's.
		s.name, s.scopes = sc.trampoline, nil
	case b.Trampolines.End != 0 && pc >= b.Trampolines.End: // an exception or deopt handler, which leaves the frame in place
		return nil
	}
	s.rules, s.maySaveSP = b.layout().At(near, pc, interrupted), interrupted && b.layout().MaySaveSP(near, pc)
	return nil
}

func (sc *siteCache) readStubSite(s *site, pc uint64, interrupted bool) error {
	b := s.blob
	_, near, err := sc.readAround(b, pc, interrupted, frames.StubBefore, frames.StubAfter)
	if err != nil {
		return err
	}
	stub := frames.Stub{FrameBytes: b.FrameBytes, Kind: b.stubKind()}
	s.rules = stub.At(near, pc, interrupted)
	if !interrupted {
		s.target, s.followsCall = frames.CallBefore(near, pc)
		if !s.followsCall { // the barrier's first instruction comes again after a call
			s.entryOffset = frames.ReturnBarrier(near, pc)
		}
		s.callsJava = pc == sc.vm.CallStubReturn || s.isReturnBarrier() || stub.Kind == frames.Upcall && s.followsCall
	}
	if strings.HasPrefix(b.Name, "StubRoutines") || b.Name == "MethodHandles adapters" {
		s.name = sc.stubs.at(sc.vm, pc)
		s.ownsName = s.name != nil
	}
	return nil
}

func (sc *siteCache) readInterpreterSite(s *site, pc uint64, interrupted bool) error {
	codelet, found := sc.codeletAt(pc)
	// It may have been read while it was being generated.
	if !found && code.Now()-sc.interpreterReadAt > rereadPause {
		in, err := sc.vm.Interpreter()
		if sc.interpreterReadAt = code.Now(); err != nil {
			return err
		}
		sc.interpreter = *in
		codelet, found = sc.codeletAt(pc)
	}
	if !found {
		return vm.ErrNoBlob
	}
	in := &sc.interpreter
	whole := frames.Code{
		ABI: abiOf(sc.vm), Address: codelet.Start, Bytes: in.Code[codelet.Start-in.Start : codelet.End-in.Start],
		BlobStart: codelet.Start, BlobEnd: codelet.End,
	}
	s.phase, s.rules = frames.Interpreted(whole, strings.HasPrefix(codelet.Name, "method entry point"), pc, interrupted)
	if !interrupted {
		// The interpreter calls a method by jumping, with one of these as the return address.
		s.callsJava = strings.HasSuffix(codelet.Name, "return entry points") || codelet.Name == "deoptimization entry points"
		s.target, s.followsCall = frames.CallBefore(whole, pc)
	}
	return nil
}

func (sc *siteCache) codeletAt(pc uint64) (vm.Stub, bool) {
	codelets := sc.interpreter.Codelets
	if i := sort.Search(len(codelets), func(i int) bool { return codelets[i].End > pc }); i < len(codelets) {
		return codelets[i], codelets[i].Contains(pc)
	}
	return vm.Stub{}, false
}

// stubNames names the stub routines that share a blob, from the JVM's list of StubCodeDescs.
type stubNames struct {
	list   uint64 // the address of the JVM's list; 0 if not known
	sought bool   // the list has been looked for without its symbol
	stubs  []vm.Stub
	readAt code.Time
}

// at returns the name of the routine at an address, or nil, for which the blob's name will do.
func (n *stubNames) at(v *vm.VM, pc uint64) *code.Name {
	find := func() int { return slices.IndexFunc(n.stubs, func(s vm.Stub) bool { return s.Contains(pc) }) }
	if n.list == 0 && !n.sought {
		n.list, n.sought = v.FindStubList(), true
	}
	i := find()
	// The list grows while the JVM starts, and again when a compiler does.
	if i < 0 && n.list != 0 && code.Now()-n.readAt > rereadPause {
		n.readAt = code.Now()
		if stubs, err := v.Stubs(n.list); err == nil {
			n.stubs = stubs
			i = find()
		}
	}
	if i < 0 || n.stubs[i].Name == "" {
		return nil
	}
	return &code.Name{Frames: []code.Frame{{Method: n.stubs[i].Name}}}
}
