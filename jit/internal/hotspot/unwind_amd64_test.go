package hotspot

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/testdata/need"
)

// wrongEdge checks a stack of Shapes against its source, and returns the first call that cannot be.
func wrongEdge(methods []string) string {
	callers := map[string][]string{
		"Shapes.loop": {"Shapes.main", "Shapes$$Lambda.run"}, "Shapes.turn": {"Shapes.loop"},
		"Shapes.dispatch": {"Shapes.turn"}, "Shapes.outer": {"Shapes.turn"}, "Shapes.lambdas": {"Shapes.turn"},
		"Shapes.handles": {"Shapes.turn"}, "Shapes.intrinsics": {"Shapes.turn"}, "Shapes.allocates": {"Shapes.turn"},
		"Shapes.catches": {"Shapes.turn"}, "Shapes.fails": {"Shapes.catches"},
		"Shapes$Square.area": {"Shapes.dispatch"}, "Shapes$Strip.area": {"Shapes.dispatch"}, "Shapes$Point.area": {"Shapes.dispatch"},
		"Shapes.middle": {"Shapes.outer"}, "Shapes.計算𝛑": {"Shapes.middle"},
		"Shapes.underLambda": {"Shapes.lambda$lambdas$0"}, "Shapes.lambda$lambdas$0": {"Shapes$$Lambda.applyAsLong"},
		"Shapes$$Lambda.applyAsLong": {"Shapes.lambdas"}, "Shapes.main": {"call_stub"},
		"java.util.zip.CRC32.updateBytes": {"java.util.zip.CRC32.update"},
	}
	for i, method := range methods[:len(methods)-1] {
		caller := methods[i+1]
		possible, listed := callers[method]
		switch {
		case listed && !slices.Contains(possible, caller),
			method == "Shapes.underHandle" && !strings.HasPrefix(caller, "java.lang.invoke."),
			// These call nothing else, so any other callee is either made up or has lost its own caller.
			!listed && slices.Contains([]string{"Shapes.turn", "Shapes.middle", "Shapes.outer"}, caller) && strings.Contains(method, "."):
			return method + " < " + caller
		}
	}
	return ""
}

const batch = 10 * time.Millisecond

func eachJDK(t *testing.T, test func(t *testing.T, java string)) {
	for _, version := range need.JDKs() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, need.JDK(t, version, "java"))
		})
	}
}

func eachCollector(t *testing.T, test func(t *testing.T, java, collector string)) {
	for _, version := range need.JDKs() {
		for _, collector := range need.Collectors(t, version) {
			t.Run(version+collector, func(t *testing.T) {
				t.Parallel()
				test(t, need.JDK(t, version, "java"), collector)
			})
		}
	}
}

// checkShapes wants nearly all quiet stacks whole down to a root, and none with a call that cannot be.
func checkShapes(t *testing.T, traces []trace, root string) {
	t.Helper()
	var whole int
	for _, tr := range traces {
		methods := tr.methods()
		if tr.quiet && tr.whole && (slices.Contains(methods, root) || len(methods) == 1) { // the JVM calls some stubs itself
			whole++
		}
		if edge := wrongEdge(methods); edge != "" && !slices.Contains(methods, code.Unknown) {
			t.Errorf("%s is not in the program: %s", edge, tr)
		}
	}
	const chance = 10 // which matters where the stacks are few
	quiet := len(quietOf(traces))
	if t.Logf("%d of %d quiet stacks are whole", whole, quiet); whole < quiet*98/100-chance {
		t.Error("want 98%")
	}
}

// find returns the first frame of a method in a tier.
func find(traces []trace, method string, tier code.Tier) (*code.Name, code.Frame) {
	for _, tr := range traces {
		for _, name := range tr.names {
			if i := slices.IndexFunc(name.Frames, func(f code.Frame) bool { return f.Method == method }); i >= 0 && name.Tier == tier {
				return name, name.Frames[i]
			}
		}
	}
	return nil, code.Frame{}
}

// skipTo drops samples until a method runs in a tier.
func (s *subject) skipTo(method string, tier code.Tier) {
	s.t.Helper()
	await(s.t, func() bool {
		name, _ := find(s.collect(1, batch), method, tier)
		return name != nil
	})
}

func TestStacksInEachTier(t *testing.T) {
	for _, mode := range []struct {
		flag string
		tier code.Tier
	}{
		{"-Xint", code.Interpreted},
		{"-XX:TieredStopAtLevel=1", code.Baseline},
		{"-XX:-TieredCompilation", code.Optimized},
	} {
		t.Run(mode.flag, func(t *testing.T) {
			eachJDK(t, func(t *testing.T, java string) {
				s := launch(t, java, mode.flag, "Shapes")
				s.skipTo("Shapes.underLambda", mode.tier)
				traces := s.collectQuiet(1000)
				checkShapes(t, traces, "Shapes.main")
				want := code.Frame{Method: "Shapes.turn", File: "Shapes.java", Line: lineOf(t, "Shapes.java", "the call of dispatch")}
				seen := 0
				for _, tr := range traces {
					var all []code.Frame
					for _, name := range tr.names {
						all = append(all, name.Frames...)
					}
					if i := slices.Index(tr.methods(), "Shapes.dispatch"); i >= 0 && tr.whole && all[i+1].Method != code.Unknown {
						if seen++; all[i+1] != want {
							t.Fatalf("got %+v, want %+v", all[i+1], want)
						}
					}
				}
				if seen == 0 {
					t.Errorf("%s is never a caller", want.Method)
				}
			})
		})
	}
}

func TestStacksWhileWarmingUp(t *testing.T) {
	eachCollector(t, func(t *testing.T, java, collector string) {
		s := launch(t, java, collector, "Shapes")
		traces := s.collectQuiet(2000)
		checkShapes(t, traces, "Shapes.main")
		for _, stub := range []string{"vtable chunks", "call_stub"} {
			if name, _ := find(traces, stub, code.Untiered); name == nil {
				s.skipTo(stub, code.Untiered)
			}
		}
	})
}

func TestVirtualThreadStartsAtItsOwnRoot(t *testing.T) {
	for _, version := range []string{"21", "25"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := launch(t, need.JDK(t, version, "java"), "Shapes", "0", "virtual")
			s.collectUntil(batch, func(traces []trace) bool { // the first are main's
				return slices.Contains(traces[len(traces)-1].methods(), continuationRoot)
			})
			checkShapes(t, s.collectQuiet(1000), continuationRoot)
		})
	}
}

func TestInlinedLeafNeedsDebugNonSafepoints(t *testing.T) {
	inlining := []string{"-XX:-TieredCompilation", "-Xbatch", "-XX:+UseSerialGC", "-XX:CompileCommand=quiet",
		"-XX:CompileCommand=dontinline,Inlined::outer", "-XX:+UnlockDiagnosticVMOptions"}
	loop := lineOf(t, "Inlined.java", "the loop")
	// count sorts the samples in the compiled Inlined.outer, nearly all of which are truly in the loop that it inlines.
	count := func(traces []trace) (inLoop, plain, other int) {
		for _, tr := range traces {
			switch name := tr.names[0]; {
			case name.Tier != code.Optimized || name.Frames[len(name.Frames)-1].Method != "Inlined.outer":
			case len(name.Frames) == 3 && name.Frames[0].Method == "Inlined.inner" && (name.Frames[0].Line == loop || name.Frames[0].Line == loop-1):
				inLoop++
			case len(name.Frames) == 1 && name.Frames[0].Line == 0:
				plain++
			default:
				other++
			}
		}
		return inLoop, plain, other
	}
	eachJDK(t, func(t *testing.T, java string) {
		for flag, expands := range map[string]bool{"-XX:+DebugNonSafepoints": true, "-XX:-DebugNonSafepoints": false} {
			s := launch(t, java, slices.Concat(inlining, []string{flag, "Inlined"})...)
			inLoop, plain, other := count(quietOf(s.collectQuiet(300)))
			s.kill()
			right, all := plain, inLoop+plain+other
			if expands {
				right = inLoop
			}
			if all < 20 || right < all*9/10 {
				t.Errorf("%s: %d in the inlined loop, %d with no line, %d elsewhere", flag, inLoop, plain, other)
			}
		}
	})
}

func TestDeoptimizedFrameKeepsItsLine(t *testing.T) {
	eachJDK(t, func(t *testing.T, java string) {
		s := launch(t, java, "-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Deopt::callee",
			"-XX:CompileCommand=exclude,Deopt::main", "Deopt")
		traces := quietOf(s.collectQuiet(200))
		name, frame := find(traces, "Deopt.doomed", code.Optimized)
		if name == nil || frame.Line != lineOf(t, "Deopt.java", "the call in doomed") {
			t.Fatalf("got %+v in %s", name, traces[len(traces)-1])
		}
		const want = "Deopt.callee < Deopt.doomed < Deopt.main < call_stub"
		if last := traces[len(traces)-10:]; !slices.ContainsFunc(last, func(tr trace) bool { return tr.whole && strings.HasSuffix(tr.String(), want) }) {
			t.Errorf("got %s", last)
		}
	})
}
