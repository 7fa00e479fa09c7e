package foreign_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// container makes a directory like a container's root, with a file /version and a link /current to it.
func container() (dir string, remove func()) {
	dir, err := os.MkdirTemp("", "foreign")
	check(err)
	check(os.WriteFile(filepath.Join(dir, "version"), []byte("1.2"), 0o644))
	check(os.Symlink("/version", filepath.Join(dir, "current")))
	return dir, func() { os.RemoveAll(dir) }
}

func ExampleLocate() {
	dir, remove := container()
	defer remove()

	fd, err := foreign.Locate(dir + "/version")
	check(err)
	defer unix.Close(fd)
	stat, err := foreign.Stat(fd)
	fmt.Println(stat.Size, err)
	// Output: 3 <nil>
}

// Neither ".." nor an absolute link leads out of the root.
func ExampleLocateIn() {
	dir, remove := container()
	defer remove()
	root, err := foreign.Locate(dir)
	check(err)
	defer unix.Close(root)

	file, err := foreign.User{}.Open("current", func(bool) (int, error) { return foreign.LocateIn(root, "../../current") })
	check(err)
	defer file.Close()
	text, err := io.ReadAll(file)
	fmt.Println(string(text), err)
	// Output: 1.2 <nil>
}

// Opening a FIFO would block, so only regular files are opened.
func ExampleUser_Open() {
	dir, remove := container()
	defer remove()
	check(unix.Mkfifo(dir+"/fifo", 0o644))
	user, err := foreign.UserOf(os.Getpid())
	check(err)

	for _, name := range []string{"version", "fifo"} {
		file, err := user.Open(name, foreign.Path(filepath.Join(dir, name)))
		if errors.Is(err, foreign.ErrNotRegular) {
			fmt.Println(name+":", err)
			continue
		}
		check(err)
		fmt.Println("opened", file.Name())
		file.Close()
	}
	// Output:
	// opened version
	// fifo: not a regular file
}

func ExampleUser_Equal() {
	fmt.Println(foreign.Groupless(65534).Equal(foreign.Nobody()))
	fmt.Println(foreign.Groupless(1000).Equal(foreign.User{UID: 1000, GID: 1000}))
	// Output:
	// true
	// false
}

func ExampleServing() {
	dir, remove := container()
	defer remove()
	var stat unix.Stat_t
	check(unix.Stat(dir, &stat))

	stop := foreign.Serving(stat.Dev) // as a FUSE server does with the device of its mount
	defer stop()
	_, err := foreign.Locate(dir + "/version")
	fmt.Println(errors.Is(err, foreign.ErrOwnMount))
	// Output: true
}

func ExampleIsAt() {
	dir, remove := container()
	defer remove()
	info, err := os.Stat(dir + "/version")
	check(err)

	check(os.Rename(dir+"/version", dir+"/old"))
	fmt.Println(foreign.IsAt(dir+"/version", info), foreign.IsAt(dir+"/old", info))
	// Output: false true
}

func ExampleReader() {
	dir, remove := container()
	defer remove()
	file, err := foreign.User{}.Open("version", foreign.Path(dir+"/version"))
	check(err)
	defer file.Close()

	reader, err := foreign.NewReader(file)
	check(err)
	info, err := reader.Stat()
	check(err)
	text := make([]byte, info.Size()+1)
	n, err := reader.ReadAt(text, 0)
	fmt.Println(string(text[:n]), err)
	fmt.Println("transient error:", reader.Err())
	// Output:
	// 1.2 EOF
	// transient error: <nil>
}

func ExamplePassing() {
	fmt.Println(foreign.Passing(&os.PathError{Op: "open", Path: "/lib/libc.so.6", Err: unix.EMFILE}))
	fmt.Println(foreign.Passing(os.ErrNotExist))
	// Output:
	// true
	// false
}

func ExampleWithin() {
	answer, discarded := make(chan string), make(chan string)
	hangs := func() (string, error) { return <-answer, nil }

	_, err := foreign.Within(time.Millisecond, hangs, func(late string) { discarded <- late })
	fmt.Println(errors.Is(err, foreign.ErrStalled))
	answer <- "a file, to be closed"
	fmt.Println(<-discarded)
	// Output:
	// true
	// a file, to be closed
}

func ExampleLivingThread() {
	pid := os.Getpid()
	fmt.Println(foreign.LivingThread(pid) == pid) // its main thread is alive
	// Output: true
}
