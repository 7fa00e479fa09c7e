package procfile

import (
	"os"
	"path"

	"github.com/proffs/proffs/jit/internal/code"
)

// Program returns the mapping of the code of the process's executable. Of several, that is the earliest in the file: the
// others are of what has been appended to it.
func (p *Process) Program(maps []code.Mapping) (program code.Mapping, found bool) {
	exe, err := os.Readlink(p.livingPath("exe"))
	if err != nil {
		return program, false
	}
	for _, m := range maps {
		if m.Path != "" && path.Base(Undeleted(m.Path)) == path.Base(Undeleted(exe)) && (!found || m.Offset < program.Offset) {
			program, found = m, true
		}
	}
	return program, found
}
