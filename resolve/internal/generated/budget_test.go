package generated

import "testing"

func TestOnlyTheLargeRuntimesGoWhenTheBudgetShrinks(t *testing.T) {
	var b Budget
	b.SetLimit(1000)
	var small int64
	var large [3]int64
	if !b.resize(&small, 20) || !b.resize(&large[0], 300) || !b.resize(&large[1], 300) || !b.resize(&large[2], 300) {
		t.Fatal("a runtime was refused within the budget")
	}
	b.SetLimit(100)
	if !b.resize(&small, 21) {
		t.Error("the small runtime was dropped for the others' sake")
	}
	for i := range large {
		if b.resize(&large[i], 300) {
			t.Errorf("large runtime %d was kept", i)
		}
		b.resize(&large[i], 0)
	}
	if used, users := b.Used(), b.users.Load(); used != 21 || users != 1 {
		t.Errorf("%d bytes of %d runtimes are left, want 21 of 1", used, users)
	}
}
