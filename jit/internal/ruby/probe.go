package ruby

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

const loopName = "rb_vm_exec"

var exporter = capture.Exporter{Detect: Runtime{}.Detect, Symbol: "ruby_version", Command: "ruby", Product: "CRuby"}

func probe(memory *remote.Memory, maps []code.Mapping) (capture.Found, error) {
	file, exports, err := exporter.Find(memory, maps)
	if err != nil {
		return capture.Found{}, err
	}
	return probeFile(memory, exports, maps, file)
}

var versionText = regexp.MustCompile(`^(\d{1,3}\.\d{1,3})\.\d{1,3}$`)

func probeFile(memory *remote.Memory, exports *elfsym.Exports, maps []code.Mapping, file code.Mapping) (capture.Found, error) {
	version, err := memory.String(exports.Lookup("ruby_version").Address)
	if err != nil {
		return capture.Found{}, err
	}
	parts := versionText.FindStringSubmatch(version)
	if parts == nil {
		return capture.Found{}, &capture.UnsupportedError{Reason: "this ruby's ruby_version is no version; it may be a patched build"}
	}
	found := capture.Found{Runtime: "ruby " + parts[1], Version: version}
	l, known := layouts[parts[1]]
	if !known {
		return capture.Found{}, &capture.UnsupportedError{
			Found: found, Reason: fmt.Sprintf("proffs reads the methods of Ruby %s, and this is %s", supported, version),
		}
	}
	p := prober{heap: heap{memory, l.Release}, layout: l, lookup: exports.Lookup}
	p.config.walkerLayout, p.config.TextStart, p.config.TextEnd = l.walkerLayout, file.Start, file.End
	if p.pointerOffset, err = capture.ThreadPointerOffset(memory, maps); err != nil {
		return capture.Found{}, err
	}
	p.objectVariable = exports.Lookup("rb_cObject").Address
	if program, err := elfsym.ExportsOf(memory, maps[0]); err == nil { // the linker may have moved the variable there
		p.objectVariable = cmp.Or(program.Lookup("rb_cObject").Address, p.objectVariable)
	}
	if missing := p.run(); missing != "" {
		return capture.Found{}, cmp.Or(exports.Err(), fmt.Errorf(
			"%s is not where Ruby %s has it: this is a patched build, or Ruby has not been started in the process", missing, parts[1]))
	}
	found.Config, err = binary.Append(nil, binary.LittleEndian, p.config)
	return found, err
}

// prober makes a walker's config. It accepts an address only if what it leads to is what Ruby makes at its start.
type prober struct {
	heap
	layout
	lookup         func(name string) elfsym.Symbol
	objectVariable uint64 // the address of rb_cObject
	pointerOffset  uint64 // of a thread's pointer from its pthread_t

	vm, thread, context uint64 // the last two are the main thread's
	config              config
}

// run returns what it could not find, or "".
func (p *prober) run() (missing string) {
	switch {
	case !p.findVM():
		return "the main thread"
	case !p.checkBaseFrame():
		return "the first control frame"
	case !p.findContextVariable():
		return "the thread-local execution context"
	case !p.findSymbols():
		return "the table of symbols"
	case !p.findClassNames():
		return "a class's name"
	}
	if p.config.Loop = p.lookup(loopName).Address; p.config.Loop == 0 { // it is exported only up to 3.2
		caller := p.lookup("rb_iseq_eval")
		p.config.Loop = referencesOf(p.memory, caller.Address, caller.Size).last
	}
	return ""
}

// findVariable offers the addresses that an exported function uses, directly or through the global offset table.
func (p *prober) findVariable(function string, accept func(address uint64) bool) (found bool) {
	symbol := p.lookup(function)
	findData(p.memory, symbol.Address, symbol.Size, func(address uint64) bool {
		indirect, ok := p.follow(address, 0)
		found = accept(address) || ok && accept(indirect)
		return found
	})
	return found
}

func (p *prober) findVM() bool {
	return p.findVariable("ruby_vm_at_exit", func(variable uint64) bool {
		p.vm, _ = p.follow(variable, 0)
		p.thread, _ = p.follow(p.vm, vmMainThread)
		p.context, _ = p.follow(p.thread, p.threadContext)
		return p.leadsTo(p.vm, p.thread, threadVM) && p.leadsTo(p.thread, p.context, contextThread)
	})
}

// checkBaseFrame confirms the size of a control frame, which debug builds change. Each stack begins with a dummy.
func (p *prober) checkBaseFrame() bool {
	const magicMask, magicDummy = 0x7fff0001, 0x79990001
	stack, _ := p.follow(p.context, contextStack)
	words, _ := p.follow(p.context, contextStackWords)
	flags, _ := p.follow(stack+8*words-uint64(p.FrameBytes), frameEnvironment, 0)
	return flags&magicMask == magicDummy
}

// findContextVariable looks for ruby_current_ec in the main thread's static thread-local storage. That lies just under
// its thread pointer on x86-64, and just above on arm64, at the same distance in every thread.
func (p *prober) findContextVariable() bool {
	const pageBytes, maxPages = 4096, 16
	holder := p.thread
	if p.threadNative != 0 {
		holder, _ = p.follow(p.thread, p.threadNative)
	}
	pointer, _ := p.follow(holder, p.threadID)
	if pointer += p.pointerOffset; pointer%8 != 0 || code.Host == code.AMD64 && !p.leadsTo(pointer, pointer, 0) {
		return false
	}
	address, step := pointer-8, ^uint64(7)
	if code.Host == code.ARM64 {
		address, step = pointer, 8
	}
	var page [pageBytes / 8]uint64
	for start, pages := uint64(1), 0; ; address += step {
		if address&^(pageBytes-1) != start {
			if start, pages = address&^(pageBytes-1), pages+1; pages > maxPages || !p.words(start, page[:]) {
				return false
			}
		}
		// The thread may have gone on to another fiber, so any context of its own will do.
		if word := page[(address-start)/8]; word >= pageBytes && p.leadsTo(p.thread, word, contextThread) && p.isContext(word) {
			p.config.ContextBelow = pointer - address
			return true
		}
	}
}

func (p *prober) isContext(address uint64) bool {
	var head [3]uint64 // its stack, that stack's size in words, and its innermost frame
	return p.words(address, head[:]) && head[0] != 0 && head[2]-head[0] < 8*head[1]
}

func (p *prober) findSymbols() bool {
	const idsMember = 16
	return p.findVariable("rb_id2str", func(address uint64) bool {
		return slices.ContainsFunc([]uint64{address, address + idsMember}, func(table uint64) bool {
			p.config.Symbols = table
			return p.isSymbol(table, '+', "+")
		})
	})
}

func (p *prober) findClassNames() bool {
	if p.ClassPath != 0 {
		object, _ := p.follow(p.objectVariable, 0)
		name, _ := p.follow(object, uint64(p.ClassPath))
		return p.isString(name, "Object") && p.leadsTo(object, object, objectClass, uint64(p.ClassAttached))
	}
	c := &p.config
	c.PathSerial, c.AttachedSerial = p.serialOf(c.Symbols, "__classpath__"), p.serialOf(c.Symbols, "__attached__")
	return c.PathSerial != 0 && c.AttachedSerial != 0 && (p.Release != ruby32 || p.findShapes())
}

// findShapes is for 3.2. The root is the first shape, so the VM has the same address twice, as shape_list and root_shape.
func (p *prober) findShapes() bool {
	const vmWords, rootParent = 256, 1<<32 - 1
	words := make([]uint64, vmWords)
	if !p.words(p.vm, words) {
		return false
	}
	for i, list := range words[:vmWords-1] {
		var root [4]uint64 // its edges, its name, its counts, and its type with its parent
		if list == words[i+1] && p.words(list, root[:]) && root[0] != 0 && root[1] == 0 && root[3] == rootParent<<32 {
			p.config.Shapes = list
			return true
		}
	}
	return false
}
