package debugfile

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
)

// OpenRegular opens an ordinary file for reading. It never waits on a FIFO and
// never opens a device, even if the path changes meanwhile.
//
// With a root, such as /proc/PID/root, path and every link on the way are
// resolved as if that directory were "/". With the root "", path is ours, and
// may be one of /proc's magic links, such as /proc/PID/exe.
func OpenRegular(root, path string) (*os.File, error) {
	var file *os.File
	handle, err := locate(root, path)
	if err == nil {
		defer unix.Close(handle)
		file, err = foreign.Open(handle, root+path)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root + path, Err: err}
	}
	return file, nil
}

func locate(root, path string) (int, error) {
	if root == "" {
		return foreign.Locate(path)
	}
	dir, err := foreign.Locate(root)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	return foreign.LocateIn(dir, path)
}
