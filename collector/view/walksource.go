package view

import (
	"encoding/binary"
	"slices"

	"github.com/proffs/proffs/collector/internal/owncode"
	"github.com/proffs/proffs/collector/internal/store"
)

// walkSource is one view of a walk. The number of a stack is the position of its last segment, after firstStack.
type walkSource struct {
	*trie
	query      *query
	firstStack int32
	words      []byte   // the frames of all segments, outermost first, as varints that are positions in shown
	wordsFrom  []uint32 // by segment, and then the end
	shown      []walkFrame
}

// walkFrame is a position in Frames, and the tier that the frame had before it was relabelled.
type walkFrame struct {
	frame int32
	tier  Tier
}

// spell writes the words, appends the frame of each distinct one to used, and returns the most that there can be. It leaves
// shown for its caller to fill.
func (s *walkSource) spell(f *frames, used *[]owncode.Frame) (words int) {
	all := vocabulary{frames: f, wordOf: make([]uint32, f.methodCount()<<tierBits)}
	markers := map[int32]frameCode{}
	for root, marker := range []frameCode{f.truncated, f.other} {
		if root := s.roots[truncatedRoot+root]; s.total(root) != (Weight{}) {
			markers[root] = marker
			all.add(marker)
			words++
		}
	}
	for id, nodes := range s.nodesByLocation(f) {
		if nodes > 0 {
			words += int(nodes) * all.addLocation(store.LocationID(id))
		}
	}
	*used = all.appendFrames(*used)
	s.words = make([]byte, 0, words*len(binary.AppendUvarint(nil, uint64(len(all.entries)))))
	s.wordsFrom, s.shown = make([]uint32, len(s.segments)), make([]walkFrame, len(all.entries))
	write := func(code frameCode) { s.words = binary.AppendUvarint(s.words, uint64(all.wordOf[code]-1)) }
	for i, sites := range s.sites(f) {
		if len(sites) == 0 && markers[i] != 0 {
			write(markers[i])
		}
		for n, at := range sites {
			if at.innermost == f.kernel && f.isCalledByKernel(s.segments[i].from+store.NodeID(n)) { // a hidden kernel is one frame
				continue
			}
			for _, code := range slices.Backward(f.outer(at)) {
				write(code)
			}
			write(at.innermost)
		}
		s.wordsFrom[i+1] = uint32(len(s.words))
	}
	return words
}

func (s *walkSource) word(at uint32) (shown walkFrame, next uint32) {
	word, size := binary.Uvarint(s.words[at:])
	return s.shown[word], at + uint32(size)
}

func (t *trie) nodesByLocation(f *frames) []uint32 {
	f.expect(t.nodes)
	counts := make([]uint32, f.Locations.Len())
	for _, i := range t.places {
		for id, to := t.segments[i].from, t.segments[i].to; id < to; id++ {
			counts[f.Nodes.At(id).Location]++
		}
	}
	return counts
}

func (f *frames) isCalledByKernel(id store.NodeID) bool {
	parent := f.Nodes.At(id).Parent
	return !parent.IsRoot() && f.site(f.Nodes.At(parent).Location).innermost == f.kernel
}

// vocabulary numbers the frames that a view has, so that most take a byte or two.
type vocabulary struct {
	*frames
	wordOf  []uint32 // by code, plus one
	entries []vocabularyEntry
}

type vocabularyEntry struct {
	code    frameCode
	file    store.TextID
	hasFile bool
}

func (v *vocabulary) add(code frameCode) *vocabularyEntry {
	if v.wordOf[code] == 0 {
		v.entries = append(v.entries, vocabularyEntry{code: code})
		v.wordOf[code] = uint32(len(v.entries))
	}
	return &v.entries[v.wordOf[code]-1]
}

// addLocation adds the frames of a location, and returns their number.
func (v *vocabulary) addLocation(id store.LocationID) int {
	at, first := v.site(id), v.innermost(v.Locations.At(id))
	add := func(code frameCode, frame store.FrameID) {
		if e := v.add(code); !e.hasFile {
			e.file = v.Frames.At(frame).File
			e.hasFile = v.Texts.At(e.file) != ""
		}
	}
	add(at.innermost, first)
	for i, code := range v.outer(at) {
		add(code, first+store.FrameID(i+1))
	}
	return 1 + len(v.outer(at))
}

func (v *vocabulary) appendFrames(to []owncode.Frame) []owncode.Frame {
	to = slices.Grow(to, len(v.entries))
	for _, e := range v.entries {
		frame := owncode.Frame{Tier: e.code.tier()}
		if frame.Image, frame.Method = v.names(e.code.method()); e.hasFile {
			frame.File = v.Texts.At(e.file)
		}
		to = append(to, frame)
	}
	return to
}
