package refine

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/proffs/proffs/resolve/internal/lines"
)

// lineHints says why some of an image's code lacks lines or inlined functions, though it has DWARF. Each cause has
// one text, with the first file that had it, since a build has thousands of .dwo files.
type lineHints struct {
	path    string
	byCause map[string]string
}

// of returns "" if the frames lack nothing.
func (h *lineHints) of(frames []lines.Frame) string {
	var cause string
	var text func() string
	switch physical := frames[len(frames)-1]; {
	case physical.Shared:
		cause, text = "folded", h.folded
	case physical.NoInlines != nil:
		cause = splitCause(physical.NoInlines)
		text = func() string { return h.split(physical.NoInlines, cause) }
	default:
		return ""
	}
	if h.byCause[cause] == "" {
		h.byCause[cause] = text()
	}
	return h.byCause[cause]
}

func (h *lineHints) folded() string {
	return h.path + " has identical functions folded into one, which then has all their names and no lines; " +
		"the linker's --icf=none, GCC's -fno-ipa-icf and rustc's unstable -Zmerge-functions=disabled keep them apart"
}

const damaged = "is damaged or unreadable"

func splitCause(err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "is missing"
	case errors.Is(err, lines.ErrOtherBuild):
		return "is from another build"
	case errors.Is(err, fs.ErrPermission):
		return "may not be read for it"
	}
	return damaged
}

func (h *lineHints) split(problem *lines.SplitError, cause string) string {
	if cause == damaged {
		cause += fmt.Sprintf(" (%v)", problem.Err)
	}
	return fmt.Sprintf("%s lacks inlined functions, as it was built with -gsplit-dwarf and %s %s; "+
		"put this build's .dwo files beside it, or their package at %[1]s.dwp, with its owner and readable by all", h.path, problem.Path, cause)
}
