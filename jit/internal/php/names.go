package php

import (
	"fmt"
	"path"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

// description is the entries that tell of a function. Its slices point into them.
type description struct {
	id                uint64
	firstLine         int32
	name, class, file []byte
}

// method names closures alike in all versions. PHP's own names for them are all the same before 8.4, and long after.
func (d *description) method() string {
	name, file := string(d.name), path.Base(string(d.file))
	// An anonymous class has its path, its line and a serial number after a NUL.
	class, origin, anonymous := strings.Cut(string(d.class), "\x00")
	if anonymous {
		origin, _, _ = strings.Cut(path.Base(origin), "$")
		class += "(" + origin + ")"
	}
	switch {
	case name == "":
		return "{main}@" + file
	case strings.Contains(name, "{closure"):
		return fmt.Sprintf("{closure}@%s:%d", file, d.firstLine)
	case class != "":
		return class + "::" + name
	}
	return name
}

// function is a PHP function, a file's top-level code, or a builtin, which has no file.
type function struct {
	method, file string
	names        map[position]*code.Name
}

// newFunction makes text of PHP's names, which are bytes in whatever encoding the script has.
func newFunction(method, file string) *function {
	return &function{strings.ToValidUTF8(method, "\uFFFD"), strings.ToValidUTF8(file, "\uFFFD"), map[position]*code.Name{}}
}

type position struct {
	line int32 // 0 if it is not known
	tier code.Tier
}

// nameBytes estimates a name with its entry in a map.
const nameBytes = 160

// maxNames bounds those of one function, whose lines may be any numbers.
const maxNames = 8192

func (s *source) keep(d *description) {
	f := s.functions.Get(d.id)
	if f == nil {
		f = newFunction(d.method(), string(d.file))
	}
	s.functions.Put(d.id, f, (2+len(f.names))*nameBytes+len(f.method)+len(f.file), true)
}

// nameOf takes nil for a function that has not been described.
func (s *source) nameOf(f *function, at position) *code.Name {
	if f == nil {
		return capture.Undescribed
	}
	name := f.names[at]
	if name == nil {
		if len(f.names) == maxNames {
			clear(f.names)
		}
		name = &code.Name{Frames: []code.Frame{{Method: f.method, File: f.file, Line: at.line}}, Tier: at.tier}
		f.names[at] = name
		s.functions.Grow(nameBytes)
	}
	return name
}
