package aot

import (
	"bytes"
	"errors"
	"os"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, name := range []string{"testdata/dumped.map", "testdata/named.map"} {
		text, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
		f.Add(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n[0.8s][trace][aot,map] ")))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p := newParser(1 << 20)
		var m *Map
		err := p.read("x.map", bytes.NewReader(text))
		if err == nil {
			m, err = p.finish("x.map")
		}
		if _, refused := errors.AsType[*Error](err); refused {
			return
		} else if err != nil {
			t.Fatalf("not a refusal: %v", err)
		}
		objects := map[string]int{}
		for _, kind := range m.Kinds {
			objects[kind.Name] += int(kind.Objects)
		}
		if objects["Method"] != len(m.Methods) || objects["MethodCounters"] != len(m.Counters) {
			t.Errorf("%d methods and %d counters, but the kinds are %v", len(m.Methods), len(m.Counters), m.Kinds)
		}
		if c := Compare(m, m); len(c.Differences)+c.OnlyThis+c.OnlyBase != 0 {
			t.Errorf("the map differs from itself: %v", c)
		}
		var names []string
		for _, method := range m.Methods {
			if method.TopTier < Untold || method.TopTier > tiers {
				t.Errorf("the tier of %v", method)
			}
			names = append(names, method.Signature)
		}
		for i, match := range m.Cover(names) {
			if _, signed := parseSignature(stableName(names[i])); signed && IsJava(names[i], "") && match.State == Absent {
				t.Errorf("the map lacks its own %q", names[i])
			}
		}
	})
}
