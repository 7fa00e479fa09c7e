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
func OpenRegular(root, path string) (*os.File, error) { return OpenAs(foreign.User{}, root, path) }

// Locate is OpenRegular for an O_PATH descriptor of any kind of file, which does not open it.
func Locate(root, path string) (int, error) {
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

// OpenAs is OpenRegular with a user's rights over all that lies below the root.
func OpenAs(user foreign.User, root, path string) (file *os.File, err error) {
	if root == "" {
		file, err = user.Open(path, foreign.Path(path))
	} else {
		var dir int
		if dir, err = foreign.Locate(root); err == nil {
			defer unix.Close(dir)
			file, err = user.Open(root+path, func(bool) (int, error) { return foreign.LocateIn(dir, path) })
		}
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root + path, Err: err}
	}
	return file, nil
}
