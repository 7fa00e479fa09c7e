package unwind

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	codeBase     = 0x10000
	functionSize = 0x100
	stackTop     = 0x70000000
	linkRegister = 30 // arm64's
	garbage      = 0xbad

	interruptEntry = 99 // in the kernel
)

// function is one made-up function, with one frame on the stack.
type function struct {
	site  *sites.Site
	kind  Kind
	shape *steps.Shape // nil blocks a walk that needs it
	// frameBytes is for the made-up runtime to step by. If it is 0, the runtime leaves that to the frame pointer.
	frameBytes uint64
	claim      *Claim
}

// callee is what a made-up call leads to.
type callee struct {
	open    bool
	imports string
	calls   []uint64
}

func (c callee) Open() bool               { return c.open }
func (c callee) Calls() []uint64          { return c.calls }
func (c callee) Reaches(uint64) bool      { return false }
func (c callee) Imports(name string) bool { return name == c.imports }

// machine is a made-up thread, and the Code and Runtime of its process. A test calls functions on it, outermost
// first, which write their frames as real prologues would, and then takes a sample.
type machine struct {
	*testing.T
	arch     *arch.Arch
	registry *sites.Registry
	markers  *sites.Markers

	functions []*function // contiguous, from codeBase
	signature uint64      // of return addresses
	memory    map[uint64]uint64
	regs      [arch.MaxRegisters]uint64

	kernelUnread    bool
	runtimeState    RuntimeState
	splicesUnwalked bool
	cursor          Cursor
	carries         []uint64 // as the runtime was given them
}

func newMachine(t *testing.T, a *arch.Arch) *machine {
	m := &machine{T: t, arch: a, registry: sites.NewRegistry(nil, nil), memory: map[uint64]uint64{}}
	m.markers = sites.NewMarkers(m.registry)
	if m.regs[a.SP] = stackTop; a.HasLink() {
		m.signature = 0x2a << 48 &^ a.CodeAddressMask
	}
	return m
}

func onEachArch(t *testing.T, test func(*machine)) {
	for _, a := range arch.All {
		t.Run(a.Machine.String(), func(t *testing.T) { test(newMachine(t, a)) })
	}
}

func (m *machine) named(name string, leave steps.Steps) *sites.Site {
	return m.registry.New(&sites.Place{Tier: sites.Native, Frames: []sites.Frame{{Method: name}}}, leave)
}

func (m *machine) nextStart() uint64 { return codeBase + functionSize*uint64(len(m.functions)) }

func (m *machine) at(address uint64) *function {
	if i := (address - codeBase) / functionSize; i < uint64(len(m.functions)) {
		return m.functions[i]
	}
	return nil
}

// enter adds a function, and puts the PC at its first byte, where taking it for a return address names its neighbour.
func (m *machine) enter(name string, leave steps.Steps) *function {
	m.regs[m.arch.PC] = m.nextStart()
	f := &function{site: m.named(name, leave), shape: &steps.Shape{Callee: callee{open: true}}}
	m.functions = append(m.functions, f)
	return f
}

func (m *machine) push(words ...uint64) {
	for _, word := range words {
		m.regs[m.arch.SP] -= m.arch.WordSize
		m.memory[m.regs[m.arch.SP]] = word
	}
}

// returnAddress is past the present function's last byte, where taking it for an exact PC names its neighbour. On
// arm64 it is signed.
func (m *machine) returnAddress() uint64 {
	return m.nextStart() | m.signature
}

// pushFrame makes a call, saves the frame pointer, sets it or uses it for something else, and adds some locals.
func (m *machine) pushFrame(setFP bool, locals int) {
	m.push(m.returnAddress(), m.regs[m.arch.FP])
	if m.regs[m.arch.FP] = garbage; setFP {
		m.regs[m.arch.FP] = m.regs[m.arch.SP]
	}
	m.push(slices.Repeat([]uint64{codeBase + 1}, locals)...) // they look like return addresses
}

// DWARF's call frame instructions and operations.
const (
	cfaUndefined, cfaDefCFA, cfaDefCFAExpression, cfaExpression, cfaOffset = 0x07, 0x0c, 0x0f, 0x10, 0x80
	cfaAdvance                                                             = 0x40
	opDeref, opBreg0                                                       = 0x06, 0x70
)

func (m *machine) returnColumn() byte {
	if m.arch.HasLink() {
		return linkRegister
	}
	return m.arch.PC
}

// enterWithTable enters a function that an .eh_frame describes with the given program.
func (m *machine) enterWithTable(name, augmentation string, returnColumn byte, program ...byte) *function {
	const udata4 = 3
	le, start := binary.LittleEndian, m.nextStart()
	sized := func(record []byte) []byte { return append(le.AppendUint32(nil, uint32(len(record))), record...) }
	dataAlign := byte(0x80 - m.arch.WordSize) // minus one word
	cie := sized(slices.Concat([]byte{0, 0, 0, 0, 1}, []byte(augmentation), []byte{0, 1, dataAlign, returnColumn, 1, udata4}))
	fde := le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, uint32(len(cie)+4)), uint32(start)), functionSize)
	epilogue := []byte{cfaAdvance | 1, cfaDefCFA, m.arch.SP, 0}
	table, err := cfi.Parse(m.arch, append(cie, sized(slices.Concat(fde, []byte{0}, program, epilogue))...), 0)
	if err != nil {
		m.Fatal(err)
	}
	leave := steps.Native(m.arch, table, start, symtab.Symbol{Name: name, Start: start})
	if leave.Source != steps.Table {
		m.Fatalf("the table has no rule for %s", name)
	}
	return m.enter(name, leave)
}

// start enters the outermost function.
func (m *machine) start() {
	m.enterWithTable("_start", "zR", m.returnColumn(), cfaDefCFA, m.arch.SP, 0, cfaUndefined, m.returnColumn())
}

func (m *machine) callWithTable(name string, setFP bool, locals int) *function {
	m.pushFrame(setFP, locals)
	base, words := m.arch.SP, 2+locals
	if setFP {
		base, words = m.arch.FP, 2
	}
	program := binary.AppendUvarint([]byte{cfaDefCFA, base}, uint64(words)*m.arch.WordSize)
	return m.enterWithTable(name, "zR", m.returnColumn(), append(program, cfaOffset|m.returnColumn(), 1, cfaOffset|m.arch.FP, 2)...)
}

// call enters a function with a table and no frame pointer.
func (m *machine) call(name string) *function { return m.callWithTable(name, false, 3) }

// callFramed enters one with both.
func (m *machine) callFramed(name string) *function { return m.callWithTable(name, true, 3) }

// callBare enters one with a frame pointer and no table.
func (m *machine) callBare(name string) {
	m.pushFrame(true, 3)
	f := m.enter(name, steps.Native(m.arch, nil, m.nextStart(), symtab.Symbol{}))
	f.shape.Rules = []*cfi.Rule{cfi.FramePointerRule(m.arch)}
}

// callLeaf enters one that has no frame. On arm64 its return address stays in the link register.
func (m *machine) callLeaf(name string) {
	if m.arch.HasLink() {
		m.regs[linkRegister] = m.returnAddress() - 4 // a frame with the PC and SP of its caller would be taken for a circle
		m.enterWithTable(name, "zR", linkRegister, cfaDefCFA, m.arch.SP, 0)
		return
	}
	m.push(m.returnAddress())
	m.enterWithTable(name, "zR", m.arch.PC, cfaDefCFA, m.arch.SP, byte(m.arch.WordSize), cfaOffset|m.arch.PC, 1)
}

// signal saves the registers as the kernel does, and enters the trampoline that a handler returns to.
func (m *machine) signal() {
	a, word := m.arch, byte(m.arch.WordSize)
	m.push(m.regs[linkRegister], m.regs[a.FP], m.regs[a.PC], m.regs[a.SP])
	program := []byte{cfaDefCFAExpression, 3, opBreg0 + a.SP, 0, opDeref}
	for i, reg := range []byte{a.PC, a.FP, linkRegister} {
		program = append(program, cfaExpression, reg, 2, opBreg0+a.SP, byte(i+1)*word)
	}
	m.regs[linkRegister] = garbage
	m.enterWithTable("__restore_rt", "zRS", a.PC, program...)
}

func (m *machine) goSteps(name string, f gotab.Func) steps.Steps {
	f.Frames = []gotab.Frame{{Function: name}}
	return steps.Go(m.arch, f)
}

func (m *machine) callGo(name string) {
	a := m.arch
	if !a.HasLink() {
		m.pushFrame(true, 2)
		m.enter(name, m.goSteps(name, gotab.Func{SPDelta: 3 * a.WordSize}))
		return
	}
	m.pushGoFrame()
	m.enter(name, m.goSteps(name, gotab.Func{SPDelta: goFrameBytes, FrameSize: goFrameBytes}))
}

const goFrameBytes = 32

// pushGoFrame is for arm64, where the frame pointer is saved under the frame.
func (m *machine) pushGoFrame() {
	a := m.arch
	m.regs[a.SP] -= goFrameBytes
	sp := m.regs[a.SP]
	m.memory[sp], m.memory[sp-8], m.regs[a.FP] = m.returnAddress(), m.regs[a.FP], sp-8
}

// callGenerated enters JIT code. If it keeps no frame pointer, only the runtime can step over it.
func (m *machine) callGenerated(name string, setFP bool) {
	m.pushFrame(setFP, 4)
	f := m.enter(name, steps.Steps{})
	if f.kind = Generated; !setFP {
		f.frameBytes = 6 * m.arch.WordSize
	}
}

// recurse has the present function, which keeps a frame pointer, call itself. It returns the stack pointers of all its frames.
func (m *machine) recurse(times int) []uint64 {
	sps := []uint64{m.regs[m.arch.SP]}
	for range times {
		m.pushFrame(true, 4)
		sps = append(sps, m.regs[m.arch.SP])
	}
	return sps
}

// sample is what the kernel would record now, with at most the given words of the stack.
func (m *machine) sample(words int) *Sample {
	a := m.arch
	s := &Sample{IP: m.regs[a.PC], Depth: 1000, UserChain: []uint64{m.regs[a.PC]}}
	for _, reg := range a.PerfOrder {
		s.Registers = append(s.Registers, m.regs[reg])
	}
	for at := m.regs[a.SP]; at < stackTop && words > 0; at, words = at+a.WordSize, words-1 {
		s.Stack = append(s.Stack, binary.LittleEndian.AppendUint64(nil, m.memory[at])[:a.WordSize]...)
	}
	for fp := m.regs[a.FP]; m.memory[fp+a.WordSize] != 0; fp = m.memory[fp] {
		s.UserChain = append(s.UserChain, m.memory[fp+a.WordSize]&a.CodeAddressMask)
	}
	return s
}

// all is more words than any made-up stack has.
const all = 1 << 12

func (m *machine) walker(s *Sample) *Walker {
	return &Walker{Arch: m.arch, Code: m, Markers: m.markers, Sample: s, Stack: new(Stack)}
}

// text gives a stack's methods, innermost first, and then "..." if it is truncated.
func (m *machine) text(stack *Stack) string {
	markers := map[*sites.Site]string{
		m.markers.Unmapped: "[unmapped]", m.markers.Untracked: "[untracked]", m.markers.UnreadParked: "[unread]",
		m.markers.NoLink:     "[no link]",
		m.markers.OtherStack: "[other stack]", m.markers.JITOff: "[off]", m.markers.JITTooLarge: "[large]", m.markers.JITLate: "[late]",
	}
	var names []string
	for _, site := range stack.Sites {
		names = append(names, cmp.Or(markers[site], site.Place().Frames[0].Method))
	}
	if stack.Truncated {
		names = append(names, "...")
	}
	return strings.Join(names, " ")
}

func (m *machine) walk(s *Sample) string {
	w := m.walker(s)
	if !w.Walk() {
		return "blocked"
	}
	return m.text(w.Stack)
}

func (m *machine) expect(s *Sample, want string) {
	m.Helper()
	if got := m.walk(s); got != want {
		m.Errorf("got  %s\nwant %s", got, want)
	}
}

func (m *machine) KernelReady() bool { return !m.kernelUnread }

func (m *machine) KernelAt(address uint64) *sites.Site {
	if address == interruptEntry {
		return m.KernelFunction("asm_sysvec_apic_timer_interrupt")
	}
	return m.KernelFunction(fmt.Sprint("k", address))
}

func (m *machine) KernelFunction(name string) *sites.Site { return m.named(name, steps.Steps{}) }

func (m *machine) Mapped(address uint64) bool { return m.at(address) != nil }

func (m *machine) UserAt(address uint64, _ bool) (*sites.Site, Kind) {
	if f := m.at(address); f != nil {
		return f.site, f.kind
	}
	return nil, Unmapped
}

func (m *machine) Shape(_ *sites.Site, pc uint64, exact bool, _ steps.Parts) (*steps.Shape, Ending) {
	if shape := m.at(CallSite(pc, exact)).shape; shape != nil {
		return shape, Continue
	}
	return nil, Blocked
}

func (m *machine) Runtime() (Runtime, RuntimeState) {
	if m.runtimeState != RuntimeReady {
		return nil, m.runtimeState
	}
	return m, RuntimeReady
}

func (m *machine) Cursor() *Cursor { return &m.cursor }

// visited notes what the runtime was given, and returns the function at the cursor.
func (m *machine) visited(c *jit.Cursor) *function {
	m.carries = append(m.carries, c.Carry)
	c.Carry++
	if c.Registers != nil && (!c.Exact || len(c.Registers) != int(m.arch.Registers) || c.Registers[m.arch.SP] != c.SP) {
		m.Errorf("the runtime was given %+v", c)
	}
	return m.at(CallSite(c.PC, c.Exact))
}

func (m *machine) stepOver(c *jit.Cursor, f *function) bool {
	a, copied := m.arch, cfi.Stack{Base: c.StackBase, Bytes: c.Stack}
	sp := c.SP + f.frameBytes
	pc, ok := copied.Word(a, sp-a.WordSize)
	if ok {
		c.FP, _ = copied.Word(a, sp-2*a.WordSize)
		c.PC, c.SP = pc&a.CodeAddressMask, sp
	}
	return ok
}

// Splice puts the site "script" in the place of the frame whose stack pointer is the walk's first word, and drops the
// frames that are called "plumbing".
func (m *machine) Splice(stack *jit.NativeStack, native []*sites.Site) (spliced []*sites.Site, whole, ok bool) {
	for i, frame := range stack.Frames {
		switch {
		case m.at(frame.PC).site != native[i]:
			m.Errorf("frame %d has the PC %#x", i, frame.PC)
		case frame.SP == binary.LittleEndian.Uint64(stack.Walked):
			spliced = append(spliced, m.named("script", steps.Steps{}))
		case frame.Method != "plumbing":
			spliced = append(spliced, native[i])
		}
	}
	return spliced, stack.Whole, true
}

func (m *machine) Step(c *jit.Cursor) (*sites.Site, steps.Steps, bool) {
	f := m.visited(c)
	if f.frameBytes == 0 {
		return f.site, steps.ByFramePointer(m.arch), false
	}
	return f.site, steps.Steps{}, m.stepOver(c, f)
}

func (m *machine) SplicesUnwalked() bool { return m.splicesUnwalked }

func (*machine) Prepare(*jit.Cursor) {}

func (m *machine) Claim(c *jit.Cursor) (Claim, bool) {
	f := m.visited(c)
	if f.claim == nil {
		return Claim{}, false
	}
	claim := *f.claim
	claim.Stepped = f.frameBytes > 0 && m.stepOver(c, f)
	return claim, true
}

// claim has the runtime put the named frames in the place of f's.
func (m *machine) claim(f *function, names ...string) *Claim {
	f.kind, f.claim = Claimable, &Claim{}
	for _, name := range names {
		f.claim.Sites = append(f.claim.Sites, m.named(name, steps.Steps{}))
	}
	return f.claim
}
