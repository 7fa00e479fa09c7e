package resolve

import "testing"

func TestOnlyTheLargeRuntimesGoWhenTheBudgetShrinks(t *testing.T) {
	r := &Resolver{}
	r.jitBudget.Store(1000)
	small, large := r.NewProcess(1, 0), []*Process{r.NewProcess(2, 0), r.NewProcess(3, 0), r.NewProcess(4, 0)}
	if !small.account(20) || !large[0].account(300) || !large[1].account(300) || !large[2].account(300) {
		t.Fatal("a runtime was refused within the budget")
	}
	r.jitBudget.Store(100)
	if !small.account(21) {
		t.Error("the small runtime was given up for the others' sake")
	}
	for i, p := range large {
		if p.account(300) {
			t.Errorf("large runtime %d was kept", i)
		}
		p.account(0)
	}
	if bytes, holders := r.jitBytes.Load(), r.jitHolders.Load(); bytes != 21 || holders != 1 {
		t.Errorf("%d bytes of %d holders are left, want 21 of 1", bytes, holders)
	}
}
