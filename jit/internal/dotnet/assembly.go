package dotnet

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/clr"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/metadata"
	"github.com/proffs/proffs/jit/internal/procfile"
	"github.com/proffs/proffs/jit/internal/remote"
)

// assembly is read from the process's memory, so it may come from any container, bundle or array of bytes.
type assembly struct {
	*metadata.Assembly
	err  error // why that cannot be used
	pid  int
	base uint64
	file *string // nil until it has been looked for
}

func openAssembly(memory *remote.Memory, base uint64) *assembly {
	a := &assembly{pid: memory.PID(), base: base}
	a.Assembly, a.err = metadata.Open(clr.From(memory, base))
	return a
}

func (a *assembly) methodName(row uint32) (name string, err error) {
	if err = a.err; err == nil {
		name, err = a.MethodName(row)
	}
	return name, err
}

// damage explains a failure to read an assembly that is still loaded, or returns "" if it is not the assembly's fault.
func (a *assembly) damage(err error) string {
	if !errors.Is(err, metadata.ErrFormat) {
		if !errors.Is(err, unix.EFAULT) || a.path() == "" {
			return ""
		}
		err = errors.New("part of it cannot be read")
	}
	return fmt.Sprintf("%s gives no names, as %v; restart the program from a whole copy", a.shown(), err)
}

func (a *assembly) shown() string { return cmp.Or(a.path(), "an assembly that is in no file") }

// path returns the file that it is mapped from, or "". Runtimes are told only of executable mappings, and IL is not one.
func (a *assembly) path() string {
	if a.file == nil {
		a.file = new(fileAt(a.pid, a.base))
	}
	return *a.file
}

func fileAt(pid int, address uint64) string {
	maps, err := os.Open(fmt.Sprintf("/proc/%d/maps", foreign.LivingThread(pid)))
	if err != nil {
		return ""
	}
	defer maps.Close()
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		_, file, isFile := strings.Cut(lines.Text(), " /")
		if !isFile || strings.HasPrefix(file, "memfd:") || strings.HasPrefix(file, "dev/zero") {
			continue
		}
		var start, end uint64
		if _, err := fmt.Sscanf(lines.Text(), "%x-%x", &start, &end); err != nil || start > address {
			break
		}
		if address < end {
			return "/" + procfile.Undeleted(file)
		}
	}
	return ""
}
