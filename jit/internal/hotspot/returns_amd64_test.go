package hotspot

import (
	"slices"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

// Each sample is walked twice: as usual, and by sites and blobs alone. Each method is also read again, with its class.
func TestReuseChangesNoFrame(t *testing.T) {
	for name, launch := range map[string]func(*testing.T) *subject{
		"javac": func(t *testing.T) *subject {
			return launch(t, need.JDK(t, "17", "java"), "Javac", "0", workloads, t.TempDir())
		},
		"unloading": func(t *testing.T) *subject { return launchChurn(t, need.JDK(t, "21", "java"), "-XX:+UseG1GC") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := launch(t)
			s.collect(1, batch)
			j := s.source.(*source).jvm
			var compared, mostReturns, mostClasses int
			for deadline := time.Now().Add(5 * time.Minute); compared < 2000 || mostReturns == 0 || mostClasses == 0; time.Sleep(batch) {
				if time.Now().After(deadline) {
					t.Fatalf("gave up after %d samples, with %d return addresses and %d classes", compared, mostReturns, mostClasses)
				}
				samples := s.drain()
				s.source.Refresh(s.maps, false)
				got, returns := s.walk(samples), j.returns
				j.returns = liveReturns{counter: new(freeCounter)}
				want := s.walk(samples)
				j.returns, mostReturns, mostClasses = returns, max(mostReturns, returns.byAddress.Len()), max(mostClasses, len(j.methods.liveClasses))
				since := s.stillSince()
				for i, tr := range got {
					if tr.time <= since {
						continue
					}
					if compared++; !slices.Equal(tr.names, want[i].names) || tr.whole != want[i].whole {
						t.Fatalf("got %s\nwant %s", tr, want[i])
					}
				}
			}
			for address, m := range j.methods.byAddress {
				alone, err := j.vm.Method(address, nil)
				if same, _ := j.vm.SameMethod(m.Method); same && (err != nil || alone.Name != m.Name || alone.File != m.File) {
					t.Errorf("%s in %s is %+v when read alone (%v)", m.Name, m.File, alone, err)
				}
			}
			t.Logf("%d samples, with up to %d return addresses and %d classes; %d methods", compared, mostReturns, mostClasses, len(j.methods.byAddress))
		})
	}
}
