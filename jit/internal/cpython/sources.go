package cpython

import (
	"io"
	"path"
	"strings"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/procfile"
)

const maxSourceBytes, maxOutlines, maxOutlineEntries = 4 << 20, 64, 1 << 14

// A program that made new functions of ever other large files would have them parsed at each sample.
const sourceBytesPerSecond, sourceBytesAtOnce = 1 << 20, 64 << 20

// sourceFiles gives functions their qualified names up to 3.10, whose code objects have only the last part.
type sourceFiles struct {
	pid      int
	start    code.Time
	outlines map[string]sourceFile // by path
	entries  int
	budget   *rate.Limiter // of bytes read
}

// sourceFile has no outline if it cannot be read.
type sourceFile struct {
	outline outline
	changed bool // since the process began
}

func newSourceFiles(target code.Target) *sourceFiles {
	budget := rate.NewLimiter(sourceBytesPerSecond, sourceBytesAtOnce)
	return &sourceFiles{pid: int(target.PID), start: target.Start, outlines: map[string]sourceFile{}, budget: budget}
}

// qualify returns the name as it is, unless the file defines a function of that name at that line.
func (s *sourceFiles) qualify(name, file string, line int32) string {
	if !path.IsAbs(file) {
		return name
	}
	f, read := s.outlines[file]
	if !read {
		if s.budget.Tokens() < 0 {
			return name
		}
		if len(s.outlines) >= maxOutlines || s.entries > maxOutlineEntries {
			clear(s.outlines)
			s.entries = 0
		}
		text, changed := s.read(file)
		s.budget.ReserveN(time.Now(), len(text))
		f = sourceFile{parseOutline(text), changed}
		s.outlines[file], s.entries = f, s.entries+len(f.outline)
	}
	if f.changed && strings.HasPrefix(name, "<") { // a lambda or a comprehension has no name by which to check its line
		return name
	}
	return f.outline.qualify(name, line)
}

// read opens a file inside the process's root, with its user's rights. It returns nothing if it cannot.
func (s *sourceFiles) read(name string) (text []byte, changed bool) {
	file, err := procfile.OpenAsUser(s.pid, name)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	reader, err := foreign.NewReader(file)
	if err != nil {
		return nil, false
	}
	info, err := reader.Stat()
	if err != nil {
		return nil, false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	changed = !ok || time.Since(time.Unix(stat.Ctim.Unix())) < time.Duration(code.Now()-s.start)
	text, _ = io.ReadAll(io.NewSectionReader(reader, 0, maxSourceBytes)) // as far as it goes, it is right
	return text, changed
}
