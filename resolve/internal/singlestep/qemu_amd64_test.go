package singlestep

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

// An emulated tracee is an arm64 program under qemu-user, stepped through GDB's remote protocol. qemu maps the program's
// files at the addresses that the program sees, so its memory and mappings are read like those of any process.
type emulated struct {
	*tracee
	stub    net.Conn
	replies *bufio.Reader
}

// GDB's numbers for signals.
const gdbTrap, gdbUser2 = 5, 31

func startEmulated(t *testing.T, root, path string, env []string, args ...string) *emulated {
	socket := filepath.Join(t.TempDir(), "gdb")
	// Signing with qemu's own algorithm is much faster than with the architecture's.
	cmd := exec.Command(need.Program(t, "qemu-aarch64"), append([]string{"-cpu", "max,pauth-impdef=on", "-L", root, "-g", socket, path}, args...)...)
	cmd.Env, cmd.SysProcAttr = append([]string{}, env...), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	e := &emulated{tracee: &tracee{T: t, word: 8, emulated: true}}
	stayOnOneCPU(e.tracee)
	e.must(cmd.Start())
	e.pid = cmd.Process.Pid
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); e.stub == nil; time.Sleep(5 * time.Millisecond) {
		var err error
		if e.stub, err = net.Dial("unix", socket); time.Now().After(deadline) {
			e.must(err)
		}
	}
	t.Cleanup(func() { e.stub.Close() })
	e.replies = bufio.NewReader(e.stub)
	e.ask("?")
	e.readRegions()
	return e
}

func (e *emulated) ask(format string, args ...any) string {
	request, sum := fmt.Sprintf(format, args...), byte(0)
	for _, b := range []byte(request) {
		sum += b
	}
	_, err := fmt.Fprintf(e.stub, "$%s#%02x", request, sum)
	e.must(err)
	text, err := e.replies.ReadString('#')
	e.must(err)
	_, err = e.replies.Discard(2) // the checksum
	e.must(err)
	_, _ = e.stub.Write([]byte("+")) // it may have exited
	_, reply, _ := strings.Cut(strings.TrimSuffix(text, "#"), "$")
	return reply
}

// step runs one instruction, after delivering a signal unless that is 0. It returns the signal that has stopped the
// program, which is 0 if that has exited with status 0.
func (e *emulated) step(signal int) int {
	request := "s"
	if signal != 0 {
		request = fmt.Sprintf("vCont;S%02x:%x", signal, e.pid)
	}
	reply := e.ask("%s", request)
	number, err := strconv.ParseUint(reply[min(1, len(reply)):min(3, len(reply))], 16, 8)
	if err != nil || reply[0] != 'T' && reply[0] != 'S' && reply != "W00" {
		e.Fatalf("the program ended with %q", reply)
	}
	return int(number)
}

func (e *emulated) registers() registers {
	raw, err := hex.DecodeString(e.ask("g"))
	e.must(err)
	sampled := make([]uint64, 33)
	for i := range sampled {
		sampled[i] = binary.LittleEndian.Uint64(raw[8*i:])
	}
	return registers{pc: sampled[32], sp: sampled[31], fp: sampled[29], sampled: sampled}
}

// runTo lets the program run to the entry of a function, whose address is in the file with symbols.
func (e *emulated) runTo(function, path, withSymbols string) {
	address := e.addressOf(function, path, withSymbols)
	e.ask("Z0,%x,4", address)
	if reply := e.ask("c"); !strings.HasPrefix(reply, "T05") {
		e.Fatalf("the program stopped with %q before %s", reply, function)
	}
	e.ask("z0,%x,4", address)
	e.readRegions()
}

// disable makes a function that has yet to run return at once.
func (e *emulated) disable(entry uint64) {
	const ret = "\xc0\x03\x5f\xd6"
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", e.pid), os.O_WRONLY, 0)
	e.must(err)
	defer memory.Close()
	_, err = memory.WriteAt([]byte(ret), int64(entry))
	e.must(err)
}
