package elfsym

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/remote"
	"github.com/proffs/proffs/testdata/need"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const libc = "libc.so.6"

// startCat returns the memory of a running cat, and an address in the code of its glibc.
func startCat(t *testing.T) (memory *remote.Memory, text uint64) {
	cat := exec.Command("/bin/cat")
	in, err := cat.StdinPipe()
	must(t, err)
	out, err := cat.StdoutPipe()
	must(t, err)
	must(t, cat.Start())
	t.Cleanup(func() { in.Close(); _ = cat.Wait() })
	_, err = in.Write([]byte("x"))
	must(t, err)
	_, err = out.Read(make([]byte, 1)) // the echo shows that its libraries are loaded
	must(t, err)
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", cat.Process.Pid))
	must(t, err)
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, " r-xp ") && strings.HasSuffix(line, "/"+libc+"\n") {
			_, err := fmt.Sscanf(line, "%x", &text)
			must(t, err)
			return remote.Of(cat.Process.Pid), text
		}
	}
	need.That(t, false, "a cat that is linked with glibc")
	return nil, 0
}

func TestAnExportedVariableIsFoundInAChild(t *testing.T) {
	memory, text := startCat(t)
	library, err := Find(memory, libc, text)
	must(t, err)
	symbols, err := library.Exported("_libc_intl")
	must(t, err)
	if got, err := memory.String(symbols["_libc_intl_domainname"]); got != "libc" || err != nil || len(symbols) != 1 {
		t.Errorf("read %q, %v through %v", got, err, symbols)
	}
	if _, err := Find(memory, "libother.so", text); err == nil || err.Error() != "libother.so is not mapped where it was" {
		t.Errorf("another name gives %v", err)
	}
	if _, err := Find(memory, libc, 1); err == nil {
		t.Error("another address gives no error")
	}
}

func FuzzReadSymtab(f *testing.F) {
	f.Add([]byte("\x7fELF"))
	f.Add(make([]byte, 256))
	f.Fuzz(func(t *testing.T, file []byte) {
		symbols, err := readSymtab(bytes.NewReader(file), "x.so", []string{"a"})
		if delete(symbols, "a"); len(symbols) > 0 || err != nil && !strings.HasPrefix(err.Error(), "x.so") {
			t.Errorf("got %v, %v", symbols, err)
		}
	})
}
