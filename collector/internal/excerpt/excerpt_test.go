package excerpt

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// ranges spells line numbers as "1-3 ...9".
func ranges(lines []Line) string {
	var b strings.Builder
	for i, line := range lines {
		joined := i > 0 && lines[i-1].Number == line.Number-1
		switch {
		case line.AfterGap:
			fmt.Fprint(&b, " ...", line.Number)
		case !joined:
			fmt.Fprint(&b, " ", line.Number)
		case i == len(lines)-1 || lines[i+1].Number != line.Number+1:
			fmt.Fprint(&b, "-", line.Number)
		}
	}
	return strings.TrimSpace(b.String())
}

func TestAround(t *testing.T) {
	flat := strings.Repeat("x\n", 100)
	block := "function f() {\n" + strings.Repeat("  x\n\n", 10) + "}\n" + flat
	for _, c := range []struct {
		text   string
		wanted []int32
		want   string
	}{
		{flat, []int32{50}, "44-56"},
		{flat, []int32{100, 1, 1}, "1-7 ...94-100"},
		{flat, []int32{20, 40}, "14-46"},
		{flat, []int32{0, 50, 200}, "0 44-56 200"},
		{block, []int32{1}, "1-21"},
		{"", []int32{3}, "3"},
	} {
		if got := ranges(New(c.text).Around(c.wanted)); got != c.want {
			t.Errorf("around %v: got %s, want %s", c.wanted, got, c.want)
		}
	}
}

func TestTextAsEditorsSaveIt(t *testing.T) {
	want := []Line{{1, "a", false}, {2, "        b       c", false}}
	for _, text := range []string{"a\n\tb\tc\n", "\ufeffa\r\n\tb\tc\r\n", "a\n\tb\tc"} {
		if got := New(text).Around([]int32{1}); !slices.Equal(got, want) {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestDefinitions(t *testing.T) {
	text := New(`def total(): pass
class Cart(Base):
    @property
    def total(self):
        def add(x): pass
    @total.setter
    def total(self, v): pass
class Order:
	async def total(self): pass
`)
	for name, want := range map[string][]int32{
		"total": {1}, "Cart.total": {4, 7}, "Cart.total.<locals>.add": {5}, "Order.total": {9}, "add": nil, "<module>": nil,
	} {
		if got := text.Definitions(name); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

// Whatever the text, each wanted line is shown once, and in order.
func FuzzAround(f *testing.F) {
	f.Add("class A:\n\tdef b():\r\n\t\tpass\n", int32(2), int32(-1))
	f.Fuzz(func(t *testing.T, source string, a, b int32) {
		text := New(source)
		wanted := append(text.Definitions("A.b"), a, b)
		var shown []int32
		for _, line := range text.Around(wanted) {
			if len(shown) > 0 && line.Number <= shown[len(shown)-1] || strings.ContainsAny(line.Text, "\t\n") {
				t.Fatalf("after %v comes %+v", shown, line)
			}
			shown = append(shown, line.Number)
		}
		for _, number := range wanted {
			if !slices.Contains(shown, number) {
				t.Fatalf("line %d is not in %v", number, shown)
			}
		}
	})
}
