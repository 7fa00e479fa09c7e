package remote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const childVariable = "PROFFS_REMOTE_CHILD"

// The child has two pages of 'a' and then an inaccessible one. "across\0" straddles the first two.
const (
	acrossAt = pageSize - 3
	wordAt   = 64
	word     = 0x0807060504030201
	holeAt   = 2 * pageSize
)

func init() {
	if os.Getenv(childVariable) != "" {
		runtime.LockOSThread() // so that TestMain runs on the main thread
	}
}

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	pages, err := unix.Mmap(-1, 0, 3*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		panic(err)
	}
	copy(pages, bytes.Repeat([]byte("a"), len(pages)))
	copy(pages[acrossAt:], "across\x00")
	copy(pages[wordAt:], "\x01\x02\x03\x04\x05\x06\x07\x08")
	if err := unix.Mprotect(pages[holeAt:], unix.PROT_NONE); err != nil {
		panic(err)
	}
	for command := "start"; err == nil; _, err = fmt.Scan(&command) {
		switch command {
		case "change":
			pages[wordAt] = 0xff
		case "exec":
			panic(unix.Exec("/proc/self/exe", os.Args, os.Environ()))
		case "end-main-thread":
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				os.Exit(0)
			}()
			fmt.Println(uintptr(unsafe.Pointer(&pages[0])))
			_, _, _ = unix.Syscall(unix.SYS_EXIT, 0, 0, 0)
		}
		fmt.Println(uintptr(unsafe.Pointer(&pages[0])))
	}
}

type child struct {
	t      *testing.T
	cmd    *exec.Cmd
	in     io.Writer
	out    *bufio.Reader
	memory *Memory
	base   uint64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *child {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	c := &child{t: t, cmd: cmd, in: in, out: bufio.NewReader(out), memory: Of(cmd.Process.Pid)}
	t.Cleanup(c.kill)
	c.tell("")
	return c
}

// tell sends a command, and waits for the address that answers it.
func (c *child) tell(command string) {
	_, err := fmt.Fprintln(c.in, command)
	must(c.t, err)
	_, err = fmt.Fscanln(c.out, &c.base)
	must(c.t, err)
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

func TestReadFillsEverySpanOrFails(t *testing.T) {
	c := start(t)
	first, second := make([]byte, 6), make([]byte, 2)
	must(t, c.memory.Read(Span{c.base + acrossAt, first}, Span{}, Span{c.base + wordAt, second}))
	if string(first) != "across" || string(second) != "\x01\x02" {
		t.Errorf("read %q and %q", first, second)
	}
	for what, spans := range map[string][]Span{
		"a null pointer":             {{0, first}},
		"a span that runs into none": {{c.base + holeAt - 3, first}},
		"a bad span after a good":    {{c.base, first}, {c.base + holeAt, second}},
	} {
		if err := c.memory.Read(spans...); !errors.Is(err, unix.EFAULT) || err.Error() != "reading memory: bad address" {
			t.Errorf("%s gives %v", what, err)
		}
	}
	if got, err := c.memory.Word(c.base + wordAt); got != word || err != nil {
		t.Errorf("after the faults, the word is %#x, %v", got, err)
	}
}

func TestReadSomeAndStringStopAtTheEndOfMemory(t *testing.T) {
	c := start(t)
	if got, err := c.memory.ReadSome(c.base+holeAt-5, make([]byte, 96)); string(got) != "aaaaa" || err != nil {
		t.Errorf("before the hole: %q, %v", got, err)
	}
	if got, err := c.memory.ReadSome(c.base+holeAt, make([]byte, 96)); !errors.Is(err, unix.EFAULT) {
		t.Errorf("in the hole: %q, %v", got, err)
	}
	if got, err := c.memory.String(c.base + acrossAt); got != "across" || err != nil {
		t.Errorf("across pages: %q, %v", got, err)
	}
	for _, offset := range []uint64{1024, holeAt - 5} {
		if got, err := c.memory.String(c.base + offset); err == nil {
			t.Errorf("a string with no end gives %q", got)
		}
	}
}

func TestReadsAllocateNothing(t *testing.T) {
	c := start(t)
	id, err := c.memory.Identity()
	must(t, err)
	buffer := make([]byte, 96)
	if n := testing.AllocsPerRun(10, func() {
		_ = c.memory.ReadVerified(&id, Span{c.base, buffer})
		_, _ = c.memory.ReadSome(c.base+acrossAt, buffer)
		_, _ = c.memory.ReadSome(0, buffer)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestPageCacheReadsOnceAndKeepsItsFirstError(t *testing.T) {
	c := start(t)
	pages := NewPageCache(c.memory)
	if got := pages.Text(c.base + acrossAt); got != "across" {
		t.Errorf("the text is %q", got)
	}
	c.tell("change")
	if cached, fresh := pages.Word(c.base+wordAt), NewPageCache(c.memory).Word(c.base+wordAt); cached != word || fresh != word|0xff {
		t.Errorf("cached %#x, fresh %#x", cached, fresh)
	}
	must(t, pages.Err())
	pages.Word(c.base + holeAt)
	if pages.Word(c.base + wordAt); !errors.Is(pages.Err(), unix.EFAULT) {
		t.Errorf("after a fault, the error is %v", pages.Err())
	}
}

func TestAProcessIsGoneOnceDeadOrAbandoned(t *testing.T) {
	for what, end := range map[string]func(*child){"dead": (*child).kill, "abandoned": func(c *child) { c.memory.Abandon() }} {
		c := start(t)
		end(c)
		if _, err := c.memory.Word(c.base); !errors.Is(err, ErrGone) || !c.memory.Gone() {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestReadVerifiedNoticesAnotherProgramAtThePID(t *testing.T) {
	for what, replace := range map[string]func(*child, *Identity){
		"an exec":              func(c *child, _ *Identity) { c.tell("exec") },
		"other bytes in place": func(_ *child, id *Identity) { id.Bytes[15]++ },
		"no stack in place":    func(c *child, id *Identity) { id.Address = c.base + holeAt },
	} {
		c := start(t)
		id, err := c.memory.Identity()
		must(t, err)
		text := make([]byte, 6)
		if err := c.memory.ReadVerified(&id, Span{0, text}); !errors.Is(err, unix.EFAULT) {
			t.Errorf("a bad address in the same program gives %v", err)
		}
		if err := c.memory.ReadVerified(&id, Span{c.base + acrossAt, text}); err != nil || string(text) != "across" {
			t.Errorf("the same program gives %q, %v", text, err)
		}
		replace(c, &id)
		if err := c.memory.ReadVerified(&id, Span{c.base, text}); !errors.Is(err, ErrGone) || !c.memory.Gone() {
			t.Errorf("%s gives %v", what, err)
		}
	}
}

func TestMemoryOutlivesTheMainThread(t *testing.T) {
	c := start(t)
	c.tell("end-main-thread")
	for zombie := false; !zombie; time.Sleep(time.Millisecond) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.memory.PID()))
		must(t, err)
		zombie = strings.Contains(string(stat), ") Z ")
	}
	if got, err := c.memory.Word(c.base + wordAt); got != word || err != nil {
		t.Errorf("the word is %#x, %v", got, err)
	}
}
