package procmaps

import (
	"errors"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
)

// stillProcess starts a process whose mappings no longer change.
func stillProcess(t *testing.T) jit.PID {
	t.Helper()
	cat := exec.Command("cat")
	in, noInput := cat.StdinPipe()
	out, noOutput := cat.StdoutPipe()
	if err := errors.Join(noInput, noOutput, cat.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = in.Close(), cat.Wait() })
	_, unwritten := in.Write([]byte{0})
	if _, err := out.Read([]byte{0}); err != nil || unwritten != nil {
		t.Fatal(unwritten, err)
	}
	return jit.PID(cat.Process.Pid)
}

func TestScanRangesAgreesWithScan(t *testing.T) {
	pid := stillProcess(t)
	var all []Region
	err := Scan(pid, func(r Region) {
		if r.Path != "[vsyscall]" { // which is the kernel's, and only listed
			all = append(all, r)
		}
	})
	if err != nil || !slices.ContainsFunc(all, func(r Region) bool { return r.Executable && strings.HasSuffix(r.Path, "/cat") }) {
		t.Fatal(all, err)
	}
	maps, err := open(pid)
	if err != nil {
		t.Fatal(err)
	}
	defer maps.Close()
	_, err = regionFrom(maps, 0, new([unix.PathMax]byte))
	listsAll := errors.Is(err, unix.ENOTTY)
	for _, c := range []struct {
		ranges []Range
		want   []Region
	}{
		{[]Range{{0, math.MaxUint64}}, all},
		{[]Range{{0, all[0].Start}, {all[1].End - 1, all[2].Start + 1}, {all[4].Start, all[4].End}}, []Region{all[1], all[2], all[4]}},
	} {
		var got []Region
		err := ScanRanges(pid, c.ranges, func(r Region) {
			if !listsAll || slices.Contains(c.want, r) {
				got = append(got, r)
			}
		})
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%x has %+v (%v), want %+v", c.ranges, got, err, c.want)
		}
	}
}
