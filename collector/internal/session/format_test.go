package session

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
)

const sampleDir = "../../../testdata/sessions"

func sample(tb testing.TB) *Session {
	tb.Helper()
	s, err := NewDir(sampleDir).Open("v1", nil)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func fileOf(tb testing.TB, s *Session) []byte {
	tb.Helper()
	var file bytes.Buffer
	if err := write(&file, s, math.MaxInt64); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func bodyOf(s *Session) []byte {
	var body bytes.Buffer
	(&encoder{out: &body}).session(s)
	return body.Bytes()
}

func readBytes(file []byte) (*Session, error) {
	return read(bytes.NewReader(file), int64(len(file)), nil)
}

// sealed puts a right envelope round any body.
func sealed(body []byte) []byte {
	file := zstd.EncodeTo(binary.LittleEndian.AppendUint32([]byte(magic), version), body)
	file = binary.LittleEndian.AppendUint64(file, uint64(len(file)+trailerBytes))
	sum := newChecksum()
	sum.Write(file)
	return binary.LittleEndian.AppendUint32(file, sum.Sum32())
}

func describe(s *Session) string {
	var out strings.Builder
	fmt.Fprintln(&out, s.Status)
	for _, c := range s.Counters {
		v := view.Of(c.Samples)
		sum := v.Summary()
		fmt.Fprintln(&out, c.Name, c.Event, c.Unit, c.Status, c.Count, c.Notes)
		fmt.Fprintln(&out, sum.Weight, sum.Truncated, sum.Folded, sum.Other, sum.Hints, sum.Since.UTC(), sum.End.UTC())
		fmt.Fprintln(&out, v.Processes(), v.Programs(), v.CPUs(), v.Timeline(), v.SeenBy(1000).Processes())
		if p, ok := v.ProcessInfo(40, 0); ok {
			fmt.Fprintln(&out, p.Parent, p.NSPID, p.Program, p.Cmdline, p.UID, p.Start.UTC(), p.End.UTC())
		}
		for trace := range v.Traces() {
			var frames []any
			for _, f := range trace.Frames {
				frames = append(frames, fmt.Sprintf("{%s %s %v %s %d %d %s %t}", f.Method, f.Image, f.Tier, f.File, f.Line, f.Address, f.BuildID, f.Inlined))
			}
			fmt.Fprintf(&out, "{%v %d %d %s %s %s %v}\n", trace.Weight, trace.PID, trace.TID, trace.Process, trace.Thread, trace.Cgroup, frames)
		}
	}
	return out.String()
}

func TestVersion1SampleOpensForGood(t *testing.T) {
	if got := describe(sample(t)); got != version1Rows {
		t.Errorf("got:\n%s\nwant:\n%s", got, version1Rows)
	}
}

func TestUnknownRecordsAndFieldsAreSkipped(t *testing.T) {
	body := appendText(bodyOf(sample(t)), 99, "a later record")
	body = appendText(body, historyRecord, appendText(appendNumber(nil, lenField, 0), 50, "a later column"))
	if s, err := readBytes(sealed(body)); err != nil || describe(s) != version1Rows {
		t.Errorf("read differently: %v", err)
	}
}

func TestEveryTruncationAndBitFlipIsRefused(t *testing.T) {
	file := fileOf(t, sample(t))
	for i := range file {
		if _, err := readBytes(file[:i]); refusal.CauseOf(err) != refusal.Corrupt || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut at %d: %v", i, err)
		}
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[i] ^= 1 << bit
			if _, err := readBytes(flipped); refusal.CauseOf(err) == refusal.Failed {
				t.Fatalf("bit %d of byte %d: %v", bit, i, err)
			}
		}
	}
}

func TestABombIsRefusedButRegularSamplesAreNot(t *testing.T) {
	bomb := bytes.Repeat(appendText(nil, 99, make([]byte, 1<<20)), 64)
	if _, err := readBytes(sealed(bomb)); refusal.CauseOf(err) != refusal.TooLarge {
		t.Errorf("a bomb: %v", err)
	}
	regular, same := store.New(), &store.Sample{Process: &store.Process{}, Count: 1}
	for range 1_500_000 {
		regular.Add(same)
	}
	s, err := readBytes(fileOf(t, &Session{Counters: []Counter{{Name: "c", Samples: regular.Snapshot(store.Moment{})}}}))
	if err != nil || s.Counters[0].Samples.History.Len() != 1_500_000 {
		t.Errorf("regular samples: %v", err)
	}
}

// queryAll must not panic on anything that the reader accepts.
func queryAll(t *testing.T, body []byte) {
	s, err := newDecoder(1 << 20).decode(bytes.NewReader(body))
	if err != nil {
		return
	}
	all := func(string) bool { return true }
	for _, c := range s.Counters {
		whole := view.Of(c.Samples)
		for _, v := range []view.View{whole, whole.SeenBy(1000).Under(all), whole.Process(40, 0).Last(1e9), whole.Own().From(all).UnderFunction(0x1100)} {
			var sum uint64
			for _, row := range v.Methods() {
				sum += row.Samples
			}
			if want := v.Summary().Samples; sum != want {
				t.Fatalf("methods add up to %d of %d", sum, want)
			}
			_ = []any{v.Processes(), v.Programs(), v.Threads(), v.CPUs(), v.Cgroups(), v.Images(), v.Tiers(), v.Lines(), v.Functions()}
			v.FunctionCalls(0x1100)
			_ = []any{v.Addresses(), v.Callers(all), v.Last(1e10).Timeline(), v.CallTree(nil), slices.Collect(v.Traces())}
		}
	}
}

func TestDamageBehindTheChecksumCannotCrashAQuery(t *testing.T) {
	for _, body := range [][]byte{bodyOf(sample(t)), bodyOf(functionsSample(t))} {
		for i := range body {
			for _, value := range []byte{0, 0x7f, body[i] + 1, body[i] - 1} {
				damaged := slices.Clone(body)
				damaged[i] = value
				queryAll(t, damaged)
			}
		}
	}
}

func FuzzBody(f *testing.F) {
	f.Add(bodyOf(sample(f)))
	f.Add(bodyOf(functionsSample(f)))
	f.Fuzz(queryAll)
}

func FuzzFile(f *testing.F) {
	f.Add(fileOf(f, sample(f)))
	f.Fuzz(func(t *testing.T, file []byte) {
		if end := len(file) - trailerBytes; end > 0 { // mend the trailer, so that zstd sees the damage
			file = binary.LittleEndian.AppendUint64(file[:end:end], uint64(len(file)))
			sum := newChecksum()
			sum.Write(file)
			file = binary.LittleEndian.AppendUint32(file, sum.Sum32())
		}
		if _, err := readBytes(file); err != nil && refusal.CauseOf(err) == refusal.Failed {
			t.Errorf("not a refusal: %v", err)
		}
	})
}
