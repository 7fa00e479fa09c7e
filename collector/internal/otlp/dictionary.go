package otlp

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	profiles "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// entryBytes is about what an entry takes on the wire, besides its text and its lists.
const entryBytes = 12

// dictionary moves what a request needs from a snapshot to the request's tables. As the protocol asks, each table
// starts with the zero value, and has no entry twice and none that nothing uses.
type dictionary struct {
	*store.Snapshot
	tables *profiles.ProfilesDictionary
	bytes  int // of the whole request, roughly

	// By value. The key of a location or a stack is its members as varints.
	texts, locations, stacks map[string]int32
	attributes               map[attribute]int32
	mappings                 map[mapping]int32
	functions                map[function]int32

	// By the snapshot's ids, so that each is converted once.
	convertedLocations map[convertedKey[store.LocationID]]int32
	convertedStacks    map[convertedKey[store.StackID]]int32

	key   []byte // scratch
	steps []int32
}

type (
	attribute struct {
		key, text string
		number    int64
	}
	mapping              struct{ path, buildID int32 }
	function             struct{ name, file int32 }
	convertedKey[ID any] struct {
		id        ID
		generated frameType
	}
)

func newDictionary(s *store.Snapshot) *dictionary {
	return &dictionary{
		Snapshot: s,
		tables: &profiles.ProfilesDictionary{
			StringTable: []string{""}, AttributeTable: []*profiles.KeyValueAndUnit{{}}, MappingTable: []*profiles.Mapping{{}},
			FunctionTable: []*profiles.Function{{}}, LocationTable: []*profiles.Location{{}}, StackTable: []*profiles.Stack{{}},
			LinkTable: []*profiles.Link{{TraceId: make([]byte, 16), SpanId: make([]byte, 8)}},
		},
		texts: map[string]int32{"": 0}, locations: map[string]int32{}, stacks: map[string]int32{},
		attributes: map[attribute]int32{}, mappings: map[mapping]int32{{}: 0}, functions: map[function]int32{{}: 0},
		convertedLocations: map[convertedKey[store.LocationID]]int32{}, convertedStacks: map[convertedKey[store.StackID]]int32{},
	}
}

// intern returns the position of a key's entry, which it makes if need be.
func intern[Key comparable, Entry any](d *dictionary, known map[Key]int32, table *[]Entry, key Key, entry func() Entry) int32 {
	i, ok := known[key]
	if !ok {
		*table = append(*table, entry())
		i = int32(len(*table) - 1)
		known[key] = i
		d.bytes += entryBytes
	}
	return i
}

func (d *dictionary) text(text string) int32 {
	text = validText(text)
	return intern(d, d.texts, &d.tables.StringTable, text, func() string {
		d.bytes += len(text)
		return text
	})
}

func (d *dictionary) attribute(key, text string) int32 {
	return intern(d, d.attributes, &d.tables.AttributeTable, attribute{key: key, text: validText(text)}, func() *profiles.KeyValueAndUnit {
		d.bytes += len(text)
		return &profiles.KeyValueAndUnit{KeyStrindex: d.text(key), Value: textValue(text)}
	})
}

func (d *dictionary) number(key string, n int64) int32 {
	return intern(d, d.attributes, &d.tables.AttributeTable, attribute{key: key, number: n}, func() *profiles.KeyValueAndUnit {
		return &profiles.KeyValueAndUnit{KeyStrindex: d.text(key), Value: numberValue(n)}
	})
}

// mapping spans the whole address space, since addresses are the ELF file's own.
func (d *dictionary) mapping(image, buildID string) int32 {
	key := mapping{path: d.text(image)}
	if store.IsContentHash(buildID) { // its last part is the htlhash
		key.buildID = d.attribute(keyHeadTailHash, buildID[strings.LastIndex(buildID, ":")+1:])
	} else if buildID != "" {
		key.buildID = d.attribute(keyBuildID, buildID)
	}
	return intern(d, d.mappings, &d.tables.MappingTable, key, func() *profiles.Mapping {
		m := &profiles.Mapping{FilenameStrindex: key.path, MemoryLimit: math.MaxUint64}
		if key.buildID != 0 {
			m.AttributeIndices = []int32{key.buildID}
		}
		return m
	})
}

func (d *dictionary) line(method, file string, line int32) *profiles.Line {
	key := function{d.text(method), d.text(file)}
	index := intern(d, d.functions, &d.tables.FunctionTable, key, func() *profiles.Function {
		return &profiles.Function{NameStrindex: key.name, FilenameStrindex: key.file}
	})
	return &profiles.Line{FunctionIndex: index, Line: int64(line)}
}

func (d *dictionary) location(id store.LocationID, generated frameType) int32 {
	if i, ok := d.convertedLocations[convertedKey[store.LocationID]{id, generated}]; ok {
		return i
	}
	entry := d.Locations.At(id)
	first := entry.Physical()
	if d.Inline {
		first = entry.First
	}
	image := d.Methods.At(d.Frames.At(first).Method).Image
	l := &profiles.Location{MappingIndex: d.mapping(d.Texts.At(image), d.Texts.At(entry.BuildID)), Address: entry.Address}
	for id := first; id <= entry.Physical(); id++ {
		frame := d.Frames.At(id)
		l.Lines = append(l.Lines, d.line(d.Texts.At(d.Methods.At(frame.Method).Name), d.Texts.At(frame.File), frame.Line))
	}
	if kind := frameTypeIn(entry.Tier, generated); kind != "" {
		l.AttributeIndices = append(l.AttributeIndices, d.attribute(keyFrameType, string(kind)))
	}
	if entry.Tier != store.NoTier {
		l.AttributeIndices = append(l.AttributeIndices, d.attribute(keyTier, entry.Tier.String()))
	}
	i := d.distinct(l)
	d.convertedLocations[convertedKey[store.LocationID]{id, generated}] = i
	return i
}

// distinct interns a location. Kernel frames have no address, so many of the store's are one here.
func (d *dictionary) distinct(l *profiles.Location) int32 {
	d.key = binary.AppendUvarint(pack(d.key[:0], l.MappingIndex, int32(len(l.Lines))), l.Address)
	for _, line := range l.Lines {
		d.key = pack(d.key, line.FunctionIndex, int32(line.Line))
	}
	d.key = pack(d.key, l.AttributeIndices...)
	return intern(d, d.locations, &d.tables.LocationTable, string(d.key), func() *profiles.Location {
		d.bytes += 2 * len(d.key)
		return l
	})
}

func (d *dictionary) stack(id store.StackID, generated frameType) int32 {
	if i, ok := d.convertedStacks[convertedKey[store.StackID]{id, generated}]; ok {
		return i
	}
	steps, node := d.steps[:0], d.Stacks.At(id).Node
	for ; !node.IsRoot(); node = d.Nodes.At(node).Parent {
		steps = append(steps, d.location(d.Nodes.At(node).Location, generated))
	}
	if node == store.TruncatedRoot { // rows of a history never lose their callers to folding
		marker := &profiles.Location{Lines: []*profiles.Line{d.line(view.TruncatedName, "", 0)}}
		steps = append(steps, d.distinct(marker))
	}
	d.steps, d.key = steps, pack(d.key[:0], steps...)
	i := intern(d, d.stacks, &d.tables.StackTable, string(d.key), func() *profiles.Stack {
		d.bytes += len(d.key)
		return &profiles.Stack{LocationIndices: slices.Clone(steps)}
	})
	d.convertedStacks[convertedKey[store.StackID]{id, generated}] = i
	return i
}

func pack(key []byte, numbers ...int32) []byte {
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return key
}
