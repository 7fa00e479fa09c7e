package label

import "testing"

func TestEveryLabelHasAWholeRowAndItsOwnNames(t *testing.T) {
	attributes := map[string]bool{}
	for l := range Label(Count) {
		d := Lookup(l)
		if d.Name == "" || d.Attribute == "" || d.AttributeValue == nil || attributes[d.Attribute] {
			t.Errorf("label %d needs a name, an attribute of its own and its value: %+v", l, d)
		}
		attributes[d.Attribute] = true
		if parsed, ok := Parse(d.Name); !ok || parsed != l {
			t.Errorf("the name %q gives label %d, not %d", d.Name, parsed, l)
		}
	}
	if l, ok := Parse("threads"); ok {
		t.Errorf("a name that no label has gives %v", l)
	}
}
