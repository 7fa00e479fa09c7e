// Package aot reads the map that HotSpot logs of a Leyden AOT cache or of its training image (-Xlog:aot+map).
//
// A map has a line for each object in the image and, at the trace level, a hex dump of it. Load streams those lines
// and keeps only the totals of each kind, the classes, the methods, and which profile records belong to which method.
// JDK 25 prints no name on those records, so their pointers are read from the dump; later JDKs print names.
//
// Compare and Cover answer questions that span two maps, or a map and a profile.
package aot

import (
	"cmp"
	"strings"
	"unsafe"
)

// logFlag makes java write a map that has everything this package reads.
const logFlag = "-Xlog:aot+map=trace:file=NAME.map:none:filesize=0"

// Map is what a map says. Its slices are in the order of the file, and must not be changed.
type Map struct {
	Kinds    []Kind
	Classes  []Class
	Methods  []Method
	Counters []Counters
	// Notes say, for people, what the map could not tell.
	Notes []string
}

// Kind is the objects of one type, such as Symbol. The Java heap's are the kind Object, and the rest of a region is Misc.
type Kind struct {
	Name           string
	Objects, Bytes uint64
}

// Class is the classes of one name; only several class loaders make that more than one.
type Class struct {
	Name    string
	Methods int
	Trained int // methods with MethodTrainingData, or Untold
}

// Untold stands for a number that the map does not give.
const Untold = -1

// Answer is whether a method has a record of some kind.
type Answer uint8

// The answers. Unknown is given when the map has records of the kind but does not say whose they are.
const (
	No Answer = iota
	Unknown
	Yes
)

// Profile is which of MethodCounters, MethodData and MethodTrainingData a method has.
type Profile struct{ Counters, Data, Training Answer }

// Method is a method in the image.
type Method struct {
	Signature string // as the map prints it: "int java.lang.String.indexOf(int, int)"
	Profile
	TopTier int8 // the highest tier, 1 to 4, at which training compiled it on its own; 0 for none; or Untold
}

// Reach says which pointer keeps a MethodCounters in the image.
type Reach uint8

// The values of Reach.
const (
	ReachUnknown Reach = iota
	FromTraining       // a MethodTrainingData points to it
	FromMethod         // only its Method does
)

// Counters is one MethodCounters. A method can have two: those saved by training, and those of the JVM that made the cache.
type Counters struct {
	Method string // its signature; "" if the map does not say
	Bytes  uint32
	Reach  Reach
}

// Bytes returns the memory that the map holds.
func (m *Map) Bytes() int {
	size := cap(m.Classes)*int(unsafe.Sizeof(Class{})) + cap(m.Methods)*int(unsafe.Sizeof(Method{})) +
		cap(m.Counters)*int(unsafe.Sizeof(Counters{}))
	for _, class := range m.Classes {
		size += len(class.Name)
	}
	for _, method := range m.Methods {
		size += len(method.Signature)
	}
	return size
}

// ByName orders signatures by class, method and parameters, and only then by the return type that they start with.
func ByName(a, b string) int {
	afterType := func(s string) string { return s[strings.IndexByte(s, ' ')+1:] }
	if order := cmp.Compare(afterType(a), afterType(b)); order != 0 {
		return order
	}
	return cmp.Compare(a, b)
}
