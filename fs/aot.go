package fs

import (
	"os"

	"github.com/proffs/proffs/fs/internal/aotmaps"
)

// OpenMap reads a Leyden AOT map with this process's rights, and shows it as aot/NAME. If progress is not nil, it is
// told often how many bytes have been read, and of how many if that is known.
func (t *Tree) OpenMap(name, path string, progress func(done, total int64)) error {
	return t.files.Maps().Load(name, aotmaps.Source{Path: path, Open: os.Open, Progress: progress})
}
