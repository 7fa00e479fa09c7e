package vm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/proffs/proffs/jit/internal/remote"
)

// classLayout covers what is needed to find a class that the JVM itself uses, and its fields.
type classLayout struct {
	wellKnown                      uint64 // the address of their array
	name, constants, layoutHelper  uint64
	methods, compiledEntry         uint64
	fields, fieldCount, arrayBytes uint64 // fieldCount is 0 if the fields are a stream, as since JDK 21
}

func newClassLayout(t *tables) classLayout {
	at := func(name string) uint64 { return uint64(t.offset(name)) }
	l := classLayout{
		wellKnown: t.static(t.either("vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]",
			"SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]")),
		name: at("Klass::_name"), constants: at("InstanceKlass::_constants"), layoutHelper: at("Klass::_layout_helper"),
		fields: at(t.either("InstanceKlass::_fieldinfo_stream", "InstanceKlass::_fields")), arrayBytes: at("Array<u1>::_data"),
		methods: at("InstanceKlass::_methods"), compiledEntry: at("Method::_from_compiled_entry"),
	}
	if t.has("InstanceKlass::_fields") {
		l.fieldCount = at("InstanceKlass::_java_fields_count")
	}
	return l
}

// class is an InstanceKlass that is never unloaded.
type class struct {
	address, instanceBytes uint64
	name                   string
	offsets                map[string]uint64 // of the fields that it declares
	firstInjected          uint64            // the offset of the first field that the JVM adds, if the fields are a stream
}

// field returns an offset. If there is no such field, it sets an error that is still nil.
func (c *class) field(name string, err *error) uint64 {
	offset, ok := c.offsets[name]
	if !ok {
		*err = cmp.Or(*err, fmt.Errorf("%s has no field %s", c.name, name))
	}
	return offset
}

func (v *VM) symbolAt(address uint64) (string, error) {
	t := methodReader{VM: v, proof: new(proof)}
	text := t.symbol(address)
	return text, t.err
}

// wellKnownClass returns the address of one of the classes that the JVM loads when it starts.
func (v *VM) wellKnownClass(name string) (uint64, error) {
	const maxWellKnown = 160
	p := remote.NewPageCache(v.memory)
	for i := range uint64(maxWellKnown) {
		address := p.Word(v.classes.wellKnown + 8*i)
		if address == 0 {
			continue
		}
		// Other variables follow the array.
		symbol, err := v.memory.Word(address + v.classes.name)
		if found, nameErr := v.symbolAt(symbol); cmp.Or(err, nameErr) == nil && found == name {
			return address, nil
		}
	}
	return 0, cmp.Or(p.Err(), ErrStarting)
}

func (v *VM) readClass(name string) (*class, error) {
	const maxTable = 16 << 10
	address, err := v.wellKnownClass(name)
	if err != nil {
		return nil, err
	}
	l, p := &v.classes, remote.NewPageCache(v.memory)
	c := &class{address: address, name: name, offsets: map[string]uint64{}}
	c.instanceBytes = uint64(uint32(p.Word(address+l.layoutHelper)) &^ 7)
	array, pool := p.Word(address+l.fields), p.Word(address+l.constants)
	size := uint32(p.Word(array))
	if l.fieldCount != 0 {
		size = fieldInfoBytes * uint32(uint16(p.Word((address+l.fieldCount)&^7)>>(l.fieldCount%8*8)))
	}
	table := make([]byte, min(size, maxTable))
	if err := cmp.Or(p.Err(), v.memory.Read(remote.Span{Address: array + l.arrayBytes, Into: table})); err != nil {
		return nil, err
	}
	fields := decodeFieldStream
	if l.fieldCount != 0 {
		fields = decodeFieldArray
	}
	for _, f := range fields(table) {
		if f.injected {
			c.firstInjected = cmp.Or(c.firstInjected, f.offset)
			continue
		}
		name, err := v.symbolAt(p.Word(pool + uint64(v.methods.poolSize) + 8*f.nameIndex))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("the fields of %s cannot be read", c.name), err)
		}
		c.offsets[name] = f.offset
	}
	return c, nil
}

// methodsOf returns the addresses of the Methods of a class.
func (v *VM) methodsOf(class uint64) ([]uint64, error) {
	const maxMethods = 1024
	p := remote.NewPageCache(v.memory)
	array := p.Word(class + v.classes.methods)
	methods := make([]uint64, min(uint32(p.Word(array)), maxMethods))
	for i := range methods {
		methods[i] = p.Word(array + 8 + 8*uint64(i))
	}
	return methods, p.Err()
}

type fieldInfo struct {
	nameIndex, offset uint64
	injected          bool
}

const fieldInfoBytes = 12

// decodeFieldArray reads six shorts for each field: flags, name, signature, initial value, and its offset times four.
func decodeFieldArray(table []byte) (fields []fieldInfo) {
	for ; len(table) >= fieldInfoBytes; table = table[fieldInfoBytes:] {
		fields = append(fields, fieldInfo{uint64(binary.LittleEndian.Uint16(table[2:])), uint64(binary.LittleEndian.Uint32(table[8:]) >> 2), false})
	}
	return fields
}

// decodeFieldStream reads the numbers of declared and of injected fields, and then for each its name, signature, offset,
// access flags and own flags. Three of those flags each add a number.
func decodeFieldStream(table []byte) (fields []fieldInfo) {
	const initialized, generic, contended = 1 << 0, 1 << 2, 1 << 4
	s := stream{rest: table, excess: 1}
	declared, injected := s.unsigned(), s.unsigned()
	for i := range declared + injected {
		name, _, offset, _, flags := s.unsigned(), s.unsigned(), s.unsigned(), s.unsigned(), s.unsigned()
		for _, optional := range [...]uint32{initialized, generic, contended} {
			if flags&optional != 0 {
				s.unsigned()
			}
		}
		if s.short {
			break
		}
		fields = append(fields, fieldInfo{uint64(name), uint64(offset), i >= declared})
	}
	return fields
}
