package cpython

import (
	"fmt"
	"io"
	"path"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/code"
)

const maxSourceBytes, maxOutlines, maxOutlineEntries = 4 << 20, 64, 1 << 14

// sourceFiles gives functions their qualified names up to 3.10, whose code objects have only the last part.
type sourceFiles struct {
	pid      int
	outlines map[string]outline // by path; nil for a file that cannot be read
	entries  int
}

func newSourceFiles(target code.Target) *sourceFiles {
	return &sourceFiles{pid: int(target.PID), outlines: map[string]outline{}}
}

// qualify returns the name as it is, unless the file defines a function of that name at that line.
func (s *sourceFiles) qualify(name, file string, line int32) string {
	if !path.IsAbs(file) {
		return name
	}
	o, read := s.outlines[file]
	if !read {
		if len(s.outlines) >= maxOutlines || s.entries > maxOutlineEntries {
			clear(s.outlines)
			s.entries = 0
		}
		o = parseOutline(s.read(file))
		s.outlines[file], s.entries = o, s.entries+len(o)
	}
	return o.qualify(name, line)
}

// read opens a file inside the process's root, with its user's rights. It returns nothing if it cannot.
func (s *sourceFiles) read(name string) []byte {
	user, err := foreign.UserOf(s.pid)
	if err != nil {
		return nil
	}
	root, err := unix.Open(fmt.Sprintf("/proc/%d/root", foreign.LivingThread(s.pid)), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(root)
	file, err := user.Open(name, func(bool) (int, error) { return foreign.LocateIn(root, name) })
	if err != nil {
		return nil
	}
	defer file.Close()
	reader, err := foreign.NewReader(file)
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.NewSectionReader(reader, 0, maxSourceBytes)) // as far as it goes, it is right
	return text
}
