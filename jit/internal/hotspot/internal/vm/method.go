package vm

import (
	"encoding/binary"
	"errors"
	"hash/crc64"

	"github.com/proffs/proffs/jit/internal/mutf8"
	"github.com/proffs/proffs/jit/internal/remote"
)

var errNoMethod = errors.New("no method is at this address")

// Method is a Java method.
type Method struct {
	Name      string // such as java.util.HashMap.get
	File      string // such as java/util/HashMap.java
	Bytecodes Range
	lines     lineTable
	class     *methodClass
	proof
}

// methodClass is what the methods of one constant pool have in common.
type methodClass struct {
	pool, poolLength uint64
	name, file       string
	proof
}

// Classes holds those of some methods, by their constant pools. Its user must know that none has been freed.
type Classes map[uint64]*methodClass

// Add adds the class of a method.
func (c Classes) Add(m *Method) { c[m.class.pool] = m.class }

// proof is every range of constant memory that a name was read from, and the CRC of their bytes.
type proof struct {
	sources []Range
	digest  uint64
}

func (p *proof) size() (bytes int) {
	for _, r := range p.sources {
		bytes += int(r.Size())
	}
	return bytes
}

// appendSpans appends those that read the sources again, one after another.
func (p *proof) appendSpans(spans []remote.Span, into []byte) []remote.Span {
	for _, r := range p.sources {
		spans, into = append(spans, remote.Span{Address: r.Start, Into: into[:r.Size()]}), into[r.Size():]
	}
	return spans
}

// Line returns the source line of a bytecode, or 0.
func (m *Method) Line(bci int32) int32 { return m.lines.at(bci) }

// Bytes estimates the memory held, as if no other method had its class.
func (m *Method) Bytes() int {
	return 208 + len(m.Name) + len(m.File) + 4*cap(m.lines) + 16*(cap(m.sources)+cap(m.class.sources))
}

// methodLayout covers Method, ConstMethod, ConstantPool, InstanceKlass and Symbol.
type methodLayout struct {
	constMethod                                uint64
	constSize, poolSize, classSize, symbolBody int
	pool, words, flags, codeSize, nameIndex    field
	holder, poolLength, symbolLen              field
	className, classState                      field
	fileIndex                                  field
	fileIndexInClass                           bool // and not in the pool
	linked                                     uint64
}

func newMethodLayout(t *tables) methodLayout {
	l := methodLayout{
		constMethod: uint64(t.offset("Method::_constMethod")), linked: uint64(t.constant("InstanceKlass::linked")),
		constSize: t.size("ConstMethod"), poolSize: t.size("ConstantPool"), symbolBody: t.offset("Symbol::_body"),
	}
	constant := func(name string) field { return t.field(&l.constSize, "ConstMethod::"+name) }
	pool := func(name string) field { return t.field(&l.poolSize, "ConstantPool::"+name) }
	l.pool, l.words = constant("_constants"), constant("_constMethod_size")
	l.codeSize, l.nameIndex = constant("_code_size"), constant("_name_index")
	l.flags = t.field(&l.constSize, t.either("ConstMethod::_flags._flags", "ConstMethod::_flags"))
	l.holder, l.poolLength = pool("_pool_holder"), pool("_length")
	l.className, l.classState = t.field(&l.classSize, "Klass::_name"), t.field(&l.classSize, "InstanceKlass::_init_state")
	if l.fileIndexInClass = t.has("InstanceKlass::_source_file_name_index"); l.fileIndexInClass {
		l.fileIndex = t.field(&l.classSize, "InstanceKlass::_source_file_name_index")
	} else {
		l.fileIndex = pool("_source_file_name_index")
	}
	l.symbolLen = t.field(&l.symbolBody, "Symbol::_length")
	return l
}

// Archived reports whether a Method is in the class data sharing archive, whose memory is never reused.
func (v *VM) Archived(method uint64) bool { return v.shared.start <= method && method < v.shared.end }

// methodReader follows the pointers from a Method, and records what it read in a proof. The first failure is kept in err.
type methodReader struct {
	*VM
	proof *proof
	err   error
}

func (t *methodReader) read(address uint64, size int) []byte {
	raw := make([]byte, size)
	if t.err == nil {
		t.err = t.memory.Read(remote.Span{Address: address, Into: raw})
	}
	return raw
}

// readAhead reads size bytes, and as many more as are mapped up to a limit. They are good until the next symbol is read.
func (t *methodReader) readAhead(address uint64, size, more int) (raw []byte) {
	if t.err == nil {
		raw, t.err = t.memory.ReadSome(address, t.buffer(size+more))
	}
	t.require(len(raw) >= size)
	return raw
}

func (t *methodReader) addSource(address uint64, raw []byte) {
	t.proof.sources = append(t.proof.sources, Range{address, address + uint64(len(raw))})
	t.proof.digest = digest(t.proof.digest, raw)
}

func digest(sum uint64, raw []byte) uint64 {
	return crc64.Update(sum, crc64.MakeTable(crc64.ECMA), raw)
}

func (t *methodReader) member(address uint64, structure []byte, f field) uint64 {
	t.addSource(address+uint64(f.offset), structure[f.offset:f.end()])
	return f.in(structure)
}

func (t *methodReader) pointer(address uint64) uint64 {
	raw := t.read(address, 8)
	t.addSource(address, raw)
	return binary.LittleEndian.Uint64(raw)
}

func (t *methodReader) require(ok bool) {
	if !ok && t.err == nil {
		t.err = errNoMethod
	}
}

func (t *methodReader) symbol(address uint64) string {
	const usual, longest = 120, 4096
	l := &t.methods
	raw := t.readAhead(address, l.symbolBody+1, usual)
	if t.err != nil {
		return ""
	}
	end := l.symbolBody + int(uint16(l.symbolLen.in(raw)))
	if t.require(l.symbolBody < end && end <= l.symbolBody+longest); t.err != nil {
		return ""
	}
	if end > len(raw) {
		raw = t.read(address, end)
	}
	if l.symbolLen.end() == l.symbolBody {
		t.addSource(address+uint64(l.symbolLen.offset), raw[l.symbolLen.offset:end])
	} else { // a reference count lies between them
		t.member(address, raw, l.symbolLen)
		t.addSource(address+uint64(l.symbolBody), raw[l.symbolBody:end])
	}
	return mutf8.Decode(raw[l.symbolBody:end])
}

func (t *methodReader) poolSymbol(c *methodClass, index uint64) string {
	t.require(index > 0 && index < c.poolLength)
	return t.symbol(t.pointer(c.pool + uint64(t.methods.poolSize) + 8*index))
}

// Method reads the Method at an address. Its class is read too, unless it is among those known.
func (v *VM) Method(address uint64, known Classes) (*Method, error) {
	const hasLineTable, usualTables, maxTables = 1, 400, 512 << 10
	l := &v.methods
	m := &Method{proof: proof{sources: make([]Range, 0, 7)}}
	t := methodReader{VM: v, proof: &m.proof}
	t.require(address != 0 && address%8 == 0)

	constAt := t.pointer(address + l.constMethod)
	constant := t.readAhead(constAt, l.constSize, usualTables)
	if t.err != nil {
		return nil, t.err
	}
	poolAt, nameIndex := t.member(constAt, constant, l.pool), t.member(constAt, constant, l.nameIndex)

	// The bytecodes follow the ConstMethod, and the line table follows them.
	m.Bytecodes.Start = constAt + uint64(l.constSize)
	m.Bytecodes.End = m.Bytecodes.Start + t.member(constAt, constant, l.codeSize)
	tables := Range{m.Bytecodes.End, constAt + 8*l.words.in(constant)}
	switch t.require(tables.Start <= tables.End); {
	case t.err != nil, l.flags.in(constant)&hasLineTable == 0:
	case tables.End-constAt <= uint64(len(constant)):
		m.lines = decodeLines(constant[tables.Start-constAt:tables.End-constAt], v.Version.Major)
	default:
		m.lines = decodeLines(t.read(tables.Start, int(min(tables.Size(), maxTables))), v.Version.Major)
	}

	if m.class = known[poolAt]; m.class == nil && t.err == nil {
		m.class, t.err = v.classOf(poolAt)
	}
	if t.err != nil {
		return nil, t.err
	}
	m.Name, m.File = m.class.name+"."+t.poolSymbol(m.class, nameIndex), m.class.file
	if t.err != nil {
		return nil, t.err
	}
	return m, nil
}

func (v *VM) classOf(poolAt uint64) (*methodClass, error) {
	l := &v.methods
	c := &methodClass{pool: poolAt, proof: proof{sources: make([]Range, 0, 7)}}
	t := methodReader{VM: v, proof: &c.proof}
	pool := t.read(poolAt, l.poolSize)
	c.poolLength = l.poolLength.in(pool)
	holderAt := t.member(poolAt, pool, l.holder)
	holder := t.read(holderAt, l.classSize)
	// No method runs before its class is linked, so such a one has taken the place of the one that ran.
	t.require(l.classState.in(holder) >= l.linked)
	internalName := t.symbol(t.member(holderAt, holder, l.className))
	c.name = className(internalName)
	withFileIndex := pool
	if l.fileIndexInClass {
		withFileIndex = holder
	}
	// A method handle intrinsic has a tiny pool of its own, but the index is that of its class's.
	if index := l.fileIndex.in(withFileIndex); index != 0 && index < c.poolLength {
		c.file = sourcePath(internalName, t.poolSymbol(c, index))
	}
	return c, t.err
}

// SameMethod reports whether the memory that a method's name was read from is unchanged.
func (v *VM) SameMethod(m *Method) (bool, error) {
	own := m.size()
	all := v.buffer(own + m.class.size())
	var few [16]remote.Span
	if err := v.memory.Read(m.class.appendSpans(m.appendSpans(few[:0], all), all[own:])...); err != nil {
		return false, err
	}
	return digest(0, all[:own]) == m.digest && digest(0, all[own:]) == m.class.digest, nil
}
