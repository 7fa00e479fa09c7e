package session

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// functionsSample is testdata/sessions/v1-functions.proffs, which is never written again.
func functionsSample(tb testing.TB) *Session {
	tb.Helper()
	s, err := NewDir(sampleDir).Open("v1-functions", nil)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func TestFunctionsSampleOpensForGood(t *testing.T) {
	v := view.Of(functionsSample(t).Counters[0].Samples)
	got := fmt.Sprintln(v.Summary().NoOffsets)
	for _, row := range v.Functions() {
		got += fmt.Sprintf("%d %s %#x %s %s\n", row.Samples, row.Image, row.Offset, row.Method, row.Signature)
	}
	for trace := range v.Function(0x47a000).Traces() {
		for _, f := range trace.Frames {
			got += fmt.Sprintf("%s %q %d\n", f.Method, f.Symbol, f.StartLine)
		}
	}
	const want = `false
8 /usr/bin/shop 0x1100 f f(int)
2 /usr/bin/shop 0x1200 f f(double)
3 /usr/bin/shop 0x1300 a|b a(int)|b(int)
4 /usr/bin/cc 0x4f2a10 [unknown] [unknown]
5 /usr/bin/server 0x47a000 main.main main.main
1 [kernel] 0x0 clear_page clear_page
main.main "" 20
main.Max[...] "main.Max[go.shape.int]" 7
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAFileWithoutFunctionsSaysSo(t *testing.T) {
	if !view.Of(sample(t).Counters[0].Samples).Summary().NoOffsets {
		t.Error("v1.proffs claims to hold offsets")
	}
}

func TestAFrameNeedsItsFunction(t *testing.T) {
	s := functionsSample(t)
	s.Counters[0].Samples.Functions = store.Table[store.FunctionID, store.FunctionEntry]{}
	if _, err := newDecoder(1 << 20).decode(bytes.NewReader(bodyOf(s))); fmt.Sprint(err) != "function 1 is out of range" {
		t.Errorf("got %v", err)
	}
}
