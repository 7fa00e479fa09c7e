package code

import (
	"iter"
	"slices"
)

// Mappings is a process's executable mappings at one moment. It is immutable. A process may have tens of thousands, so
// what is done for each batch or frame must not list them all.
type Mappings interface {
	// At returns the mapping that covers an address.
	At(address uint64) (Mapping, bool)
	// AddedSince yields, by address, the mappings that an earlier value of the same process lacked, and perhaps others if
	// there are any such. Since nil, it yields all.
	AddedSince(earlier Mappings) iter.Seq[Mapping]
}

// MappingList is the Mappings of a caller that has them in a slice.
type MappingList []Mapping

// At implements Mappings.
func (l MappingList) At(address uint64) (Mapping, bool) {
	return first(slices.Values(l), func(m Mapping) bool { return m.Start <= address && address < m.End })
}

// AddedSince implements Mappings.
func (l MappingList) AddedSince(earlier Mappings) iter.Seq[Mapping] {
	if before, _ := earlier.(MappingList); slices.Equal(l, before) {
		l = nil
	}
	return slices.Values(l)
}

// List returns all mappings, by address.
func List(maps Mappings) []Mapping { return slices.Collect(maps.AddedSince(nil)) }

// IsMapped reports whether an address is in any mapping.
func IsMapped(maps Mappings, address uint64) bool {
	_, mapped := maps.At(address)
	return mapped
}

// Grown reports whether a mapping has been added since an earlier value.
func Grown(maps, earlier Mappings) bool {
	return HasAdded(maps, earlier, func(Mapping) bool { return true })
}

// HasAdded reports whether a mapping of some kind has been added since an earlier value.
func HasAdded(maps, earlier Mappings, wanted func(Mapping) bool) bool {
	_, found := first(maps.AddedSince(earlier), wanted)
	return found
}

func first(maps iter.Seq[Mapping], wanted func(Mapping) bool) (Mapping, bool) {
	for m := range maps {
		if wanted(m) {
			return m, true
		}
	}
	return Mapping{}, false
}
