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

	// sources is every range of constant memory that the name was read from, and digest is the CRC of their bytes.
	sources []Range
	digest  uint64
}

// Line returns the source line of a bytecode, or 0.
func (m *Method) Line(bci int32) int32 { return m.lines.at(bci) }

// Bytes estimates the memory held.
func (m *Method) Bytes() int {
	return 112 + len(m.Name) + len(m.File) + 4*cap(m.lines) + 16*cap(m.sources)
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

// methodReader follows the pointers from a Method, and records what it read as the method's sources. The first failure
// is kept in err.
type methodReader struct {
	*VM
	method *Method
	err    error
}

func (t *methodReader) read(address uint64, size int) []byte {
	raw := make([]byte, size)
	if t.err == nil {
		t.err = t.memory.Read(remote.Span{Address: address, Into: raw})
	}
	return raw
}

func (t *methodReader) addSource(address uint64, raw []byte) {
	t.method.sources = append(t.method.sources, Range{address, address + uint64(len(raw))})
	t.method.digest = digest(t.method.digest, raw)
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
	if t.err != nil {
		return ""
	}
	var raw []byte
	raw, t.err = t.memory.ReadSome(address, t.buffer(l.symbolBody+usual))
	if t.require(len(raw) > l.symbolBody); t.err != nil {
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

// Method reads the Method at an address.
func (v *VM) Method(address uint64) (*Method, error) {
	const hasLineTable, maxTables = 1, 512 << 10
	l := &v.methods
	m := &Method{sources: make([]Range, 0, 12)}
	t := methodReader{VM: v, method: m}
	t.require(address != 0 && address%8 == 0)

	constAt := t.pointer(address + l.constMethod)
	constant := t.read(constAt, l.constSize)
	poolAt := t.member(constAt, constant, l.pool)
	pool := t.read(poolAt, l.poolSize)
	poolSymbol := func(index uint64) string {
		t.require(index > 0 && index < l.poolLength.in(pool))
		return t.symbol(t.pointer(poolAt + uint64(l.poolSize) + 8*index))
	}
	holderAt := t.member(poolAt, pool, l.holder)
	holder := t.read(holderAt, l.classSize)
	// No method runs before its class is linked, so such a one has taken the place of the one that ran.
	t.require(l.classState.in(holder) >= l.linked)
	class := t.symbol(t.member(holderAt, holder, l.className))
	m.Name = className(class) + "." + poolSymbol(t.member(constAt, constant, l.nameIndex))
	withFileIndex := pool
	if l.fileIndexInClass {
		withFileIndex = holder
	}
	// A method handle intrinsic has a tiny pool of its own, but the index is that of its class's.
	if index := l.fileIndex.in(withFileIndex); index != 0 && index < l.poolLength.in(pool) {
		m.File = sourcePath(class, poolSymbol(index))
	}

	// The bytecodes follow the ConstMethod, and the line table follows them.
	m.Bytecodes.Start = constAt + uint64(l.constSize)
	m.Bytecodes.End = m.Bytecodes.Start + t.member(constAt, constant, l.codeSize)
	tables := Range{m.Bytecodes.End, constAt + 8*l.words.in(constant)}
	t.require(tables.Start <= tables.End)
	if t.err == nil && l.flags.in(constant)&hasLineTable != 0 {
		m.lines = decodeLines(t.read(tables.Start, int(min(tables.Size(), maxTables))), v.Version.Major)
	}
	if t.err != nil {
		return nil, t.err
	}
	return m, nil
}

// SameMethod reports whether the memory that a method's name was read from is unchanged.
func (v *VM) SameMethod(m *Method) (bool, error) {
	var size uint64
	for _, r := range m.sources {
		size += r.Size()
	}
	all := v.buffer(int(size))
	var few [16]remote.Span
	spans, rest := few[:0], all
	for _, r := range m.sources {
		spans, rest = append(spans, remote.Span{Address: r.Start, Into: rest[:r.Size()]}), rest[r.Size():]
	}
	if err := v.memory.Read(spans...); err != nil {
		return false, err
	}
	return digest(0, all) == m.digest, nil
}
