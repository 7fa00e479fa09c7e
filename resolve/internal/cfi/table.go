package cfi

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/spill"
)

// errNoTables means that no function is described.
var errNoTables = errors.New("no usable unwind tables")

// A Table holds the call frame information of one image. It is safe for
// concurrent use.
type Table struct {
	sections []section      // the first that describes an address wins
	sframe   *sframeSection // for what they leave out; may be nil
	damage   error

	mu        sync.Mutex // guards the rest
	rules     map[string]*Rule
	ruleBytes int
}

func newTable(simple *sframeSection, sections ...section) (*Table, error) {
	t := &Table{sframe: simple, rules: map[string]*Rule{}}
	for _, s := range sections {
		if s.data.Len() > 0 && s.index.entries.Len() > 0 {
			t.sections = append(t.sections, s)
		}
	}
	if len(t.sections) == 0 && simple == nil {
		return nil, errNoTables
	}
	return t, nil
}

// Parse copies a bare .eh_frame that sits at vaddr. What follows its last
// record, such as a jitdump's .eh_frame_hdr, is ignored.
func Parse(a *arch.Arch, ehFrame []byte, vaddr uint64) (*Table, error) {
	if len(ehFrame) > maxSectionBytes {
		return nil, fmt.Errorf(".eh_frame: %w", ErrTooLarge)
	}
	s := section{arch: a, data: spill.Of(bytes.Clone(ehFrame)), vaddr: vaddr}
	s.scan(nil)
	return newTable(nil, s)
}

// Rule returns the rule in force at an ELF virtual address. There is none if
// no record covers the address, or that record is corrupt. Equal rules of one
// table are the same pointer.
func (t *Table) Rule(vaddr uint64) (*Rule, bool) {
	var in interpreter
	if !t.runTo(&in, vaddr) {
		return nil, false
	}
	key := in.appendKey(make([]byte, 0, 128), &in.cie)

	t.mu.Lock()
	defer t.mu.Unlock()
	rule, ok := t.rules[string(key)]
	if !ok {
		const mapEntryBytes = 40
		rule = in.compile(&in.cie)
		t.rules[string(key)] = rule
		t.ruleBytes += mapEntryBytes + len(key) + rule.bytes()
	}
	return rule, true
}

func (t *Table) runTo(in *interpreter, vaddr uint64) bool {
	for i := range t.sections {
		if c, f, ok := t.sections[i].find(vaddr); ok {
			return in.runTo(&c, &f, vaddr)
		}
	}
	return t.sframe != nil && t.sframe.readRow(&in.row, &in.cie, vaddr)
}

// Damage returns a DamageError if one of the file's sections could not be used, or not all of it.
func (t *Table) Damage() error { return t.damage }

// Bytes returns the memory held beside the arrays of a set, which grows a little with each distinct rule.
func (t *Table) Bytes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	size := t.ruleBytes
	if t.sframe != nil {
		size += t.sframe.Bytes()
	}
	for _, s := range t.sections {
		size += s.data.OwnBytes() + s.index.entries.Bytes()
	}
	return size
}
