package aot

import (
	"bytes"

	"github.com/proffs/proffs/jit/aot/internal/logline"
	"github.com/proffs/proffs/jit/internal/mutf8"
)

// recordKind is a kind of record that is kept one by one, and not only counted.
type recordKind uint8

const (
	methodCounters recordKind = iota
	methodData
	methodTraining
	compileTraining
	class
	method
	ignored
)

var kindNames = [...]string{"MethodCounters", "MethodData", "MethodTrainingData", "CompileTrainingData", "Class", "Method"}

func recordKindOf(kind string) recordKind {
	for r, name := range kindNames {
		if name == kind {
			return recordKind(r)
		}
	}
	return ignored
}

// Where JDK 25 keeps its pointers, in 8-byte words. The layout is private, so a pointer counts only if it leads to
// a record of the right kind.
const (
	countersMethodWord   = 2
	dataMethodWord       = 1
	trainingMethodWord   = 3
	trainingCompilesWord = 4 // four of them, for tiers 1 to 4
	trainingCountersWord = 10
	tiers                = 4
)

// recordBytes is the most that a kept record costs while loading, besides its name.
const recordBytes = 200

// image is the records that are kept, before they are linked to their methods.
type image struct {
	classes         []string
	methods         []Method
	methodAddresses []uint64
	profiles        [class][]*profileRecord // by recordKind
}

// profileRecord is a record that belongs to a method.
type profileRecord struct {
	pointers
	name string // its method's signature, in the maps that print it
	size uint32
	tier int8 // of a CompileTrainingData with a name
}

// pointers is the first words of a record.
type pointers struct {
	address uint64
	count   int
	words   [trainingCountersWord + 1]uint64
}

// add takes the words of a dump's line, and reports whether more are wanted.
func (p *pointers) add(text []byte) bool {
	if address, ok := logline.Address(text); !ok || address != p.address+8*uint64(p.count) {
		return false
	}
	p.count += logline.ParseWords(text, p.words[p.count:])
	return p.count < len(p.words)
}

// add keeps a record, and returns where its dump should go, if anywhere.
func (im *image) add(r recordKind, address uint64, size uint32, name []byte) *pointers {
	switch r {
	case class:
		im.classes = append(im.classes, mutf8.Decode(name))
		return nil
	case method:
		im.methods = append(im.methods, Method{Signature: mutf8.Decode(name)})
		im.methodAddresses = append(im.methodAddresses, address)
		return nil
	}
	record := &profileRecord{pointers: pointers{address: address}, size: size}
	if r == compileTraining { // "4 void shop.Cart.clear()"
		tier, rest, _ := bytes.Cut(name, []byte(" "))
		if name = nil; len(tier) == 1 && '1' <= tier[0] && tier[0] <= '0'+tiers {
			record.tier, name = int8(tier[0]-'0'), rest
		}
	}
	record.name = mutf8.Decode(name)
	im.profiles[r] = append(im.profiles[r], record)
	return &record.pointers
}
