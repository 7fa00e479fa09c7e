package view_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/view"
)

// saved returns the view of a saved counter. A live one comes from [collector.Collector.ProfileFor].
func saved() view.View {
	session, err := collector.OpenSessions("../../testdata/sessions").Open("v1")
	if err != nil {
		log.Fatal(err)
	}
	return session.Profiles[0].View
}

func named(name string) view.Match { return func(other string) bool { return other == name } }

func Example() {
	shop := saved().Program(named("shop"))
	for _, row := range shop.Methods() {
		fmt.Println(row.Method, row.Samples, "of", row.Total.Samples)
	}
	// Output:
	// main 0 of 8
	// price 5 of 5
	// total 0 of 5
	// clear_page 3 of 3
}

func ExampleView_Summary() {
	summary := saved().Summary()
	fmt.Println(summary.Samples, "samples,", summary.Unknown, "unknown,", summary.Folded, "folded")
	for _, hint := range summary.Hints {
		fmt.Println(hint.Samples, hint.Text)
	}
	// Output:
	// 22 samples, 2 unknown, 16 folded
	// 2 add --perf-basic-prof
	// 2 no map
}

func ExampleView_SeenBy() {
	for _, row := range saved().SeenBy(1000).Programs() {
		fmt.Println(row.Samples, row.Name)
	}
	// Output:
	// 8 shop
}

func ExampleView_Processes() {
	v := saved()
	for _, row := range v.Processes() {
		if info, ok := v.ProcessInfo(row.PID, row.Back); ok && row.PID == 40 {
			fmt.Printf("%d~%d %s: %d samples\n", row.PID, row.Back, info.Name, v.Process(row.PID, row.Back).Summary().Samples)
		}
	}
	// Output:
	// 40~0 shop: 8 samples
	// 40~2 node: 2 samples
}

func ExampleView_Threads() {
	v := saved().ThreadName(named("worker"))
	for _, row := range v.Threads() {
		fmt.Println(row.PID, row.TID, row.Name, v.Thread(row.TID).Summary().Samples)
	}
	// Output:
	// 40 41 worker 3
}

func ExampleView_Cgroups() {
	for _, row := range saved().Cgroup(func(path string) bool { return strings.HasPrefix(path, "/") }).Cgroups() {
		fmt.Println(row.Samples, row.Path)
	}
	// Output:
	// 8 /web
	// 2 /
}

func ExampleView_ByLabel() {
	cgroup, _ := view.ParseLabel("cgroup")
	thread, _ := view.ParseLabel("thread")
	for _, row := range saved().Label(cgroup, named("/web")).ByLabel(thread) {
		fmt.Println(row.Samples, thread, row.Text)
	}
	// Output:
	// 5 thread shop
	// 3 thread worker
}

func ExampleView_CPUs() {
	v := saved()
	for _, row := range v.CPUs() {
		if !row.Other { // folded samples have no CPU
			fmt.Println("CPU", row.CPU, "has", v.CPU(row.CPU).Summary().Samples)
		}
	}
	// Output:
	// CPU 0 has 3
	// CPU 1 has 3
}

func ExampleView_Images() {
	v := saved()
	for _, row := range v.ImageBase(named("shop")).Images() {
		fmt.Println(row.Path, v.ImagePath(named(row.Path)).Summary().Samples)
	}
	// Output:
	// /usr/bin/shop 5
}

func ExampleView_Tiers() {
	kernel, _ := view.ParseTier("kernel")
	for _, row := range saved().Tier(kernel).Tiers() {
		fmt.Println(row.Samples, row.Tier)
	}
	// Output:
	// 3 kernel
}

func ExampleView_Lines() {
	price := saved().Method(named("price"))
	for _, row := range price.Lines() {
		fmt.Printf("%d at %s:%d\n", row.Samples, row.File, row.Line)
	}
	for _, row := range price.Addresses() {
		fmt.Printf("%d at %#x, inlined in %s\n", row.Samples, row.Address, row.Method)
	}
	// Output:
	// 5 at cart.h:7
	// 5 at 0x1200, inlined in total
}

func ExampleView_Callers() {
	v := saved().Under(named("total"))
	for _, row := range v.Callers(named("total")) {
		fmt.Println("called by", row.Method, row.Samples)
	}
	for _, row := range v.Callees(named("total")) {
		fmt.Println("calls", row.Method, row.Samples)
	}
	// Output:
	// called by main 5
	// calls price 5
}

func ExampleView_Timeline() {
	v := saved()
	for _, row := range v.Between(1800000011, 1800000014).Timeline() {
		fmt.Println(row.UnixSecond, row.Samples)
	}
	fmt.Println("in the last second:", v.Last(time.Second).Summary().Samples)
	// Output:
	// 1800000011 5
	// 1800000012 0
	// 1800000013 1
	// in the last second: 1
}

func ExampleView_CallTree() {
	tree := saved().Program(named("shop")).CallTree(nil)
	for _, stack := range tree.Stacks[0] {
		var methods []string
		for call := stack.Call; call != 0; call = tree.Calls[call].Caller {
			methods = append(methods, tree.Frames[tree.Calls[call].Frame].Method)
		}
		fmt.Println(stack.Samples, strings.Join(methods, " < "))
	}
	// Output:
	// 5 price < total < main
	// 3 clear_page < main
}

func ExampleView_DetailedCallTree() {
	tree := saved().Program(named("shop")).DetailedCallTree(nil)
	tasks, parts := tree.Tasks(0)
	for part := range parts {
		call := tree.Stacks[0][part.Stack].Call
		frame := tree.Calls[call].Frame
		tier, _ := tree.Tier(call)
		fmt.Println(part.Samples, tasks[part.Task].Thread, tree.Frames[frame].Method, tier, tree.IsLibrary(frame))
	}
	// Output:
	// 5 shop price native false
	// 3 worker clear_page kernel true
}

func ExampleView_CallWalk() {
	walk := saved().Program(named("shop")).CallWalk(nil)
	for call := range walk.All {
		if call.Depth > 0 {
			fmt.Println(call.Depth, walk.Frames[call.Frame].Method, call.Totals[0].Samples, walk.IsLibrary(call.Frame))
		}
	}
	// Output:
	// 1 main 8 false
	// 2 clear_page 3 true
	// 2 total 5 false
	// 3 price 5 false
}

func ExampleView_NumberedTraces() {
	var methods, threads []string
	location := func(frames []view.TraceFrame) uint32 {
		methods = append(methods, frames[0].Method)
		return uint32(len(methods) - 1)
	}
	task := func(trace view.Trace) uint32 {
		threads = append(threads, trace.Thread)
		return uint32(len(threads) - 1)
	}
	for locations, tasks := range saved().Method(named("clear_page")).NumberedTraces(location, task) {
		fmt.Println(tasks[0].Samples, "samples of", threads[tasks[0].Number], "in", methods[locations[0]])
	}
	// Output:
	// 3 samples of worker in clear_page
}

func ExampleView_Traces() {
	for trace := range saved().Method(named("price")).Traces() {
		fmt.Println(trace.Samples, "samples of", trace.Process, "in", trace.Cgroup)
		for _, frame := range trace.Frames {
			fmt.Printf("%s %s:%d inlined=%t\n", frame.Method, frame.File, frame.Line, frame.Inlined)
		}
	}
	// Output:
	// 5 samples of shop in /web
	// main shop.c:30 inlined=false
	// total shop.c:12 inlined=false
	// price cart.h:7 inlined=true
}

func ExampleView_Functions() {
	session, err := collector.OpenSessions("../../testdata/sessions").Open("v1-functions")
	if err != nil {
		log.Fatal(err)
	}
	v := session.Profiles[0].View
	for _, row := range v.Method(named("f")).Functions() {
		fmt.Printf("%#x %s %d\n", row.Offset, row.Signature, v.Function(row.Offset).Summary().Samples)
	}
	const mainMain = 0x47a000
	_, callees := v.UnderFunction(mainMain).FunctionCalls(mainMain)
	fmt.Println(callees[0].Method)
	// Output:
	// 0x1100 f(int) 8
	// 0x1200 f(double) 2
	// main.Max[...]
}

func ExampleView_Own() {
	shop := saved().Program(named("shop"))
	for _, v := range []view.View{shop, shop.Own(), shop.From(named("total"))} {
		for _, row := range v.Lines() {
			fmt.Print(row.Method, "=", row.Samples, ";")
		}
		fmt.Println()
	}
	// Output:
	// price=5;clear_page=3;
	// main=3;price=5;
	// total=5;
}

func ExampleView_During() {
	v := saved()
	end := v.Span().To
	fmt.Println(v.During(view.Period{From: end.Add(-time.Hour)}).Summary().Samples, v.During(view.Period{From: end}).Summary().Samples)
	// Output: 6 0
}

func ExampleView_Span() {
	span := saved().Span()
	fmt.Println(span.To.Sub(span.From))
	// Output: 4s
}

func ExampleView_Steps() {
	v := saved()
	end := v.Span().To.Unix()
	starts := []int64{end - 2, end - 1}
	fmt.Println(v.Steps(starts))
	for _, row := range append(v.ProgramSteps(starts), v.MethodSteps(starts)...) {
		fmt.Println(row.Step, row.Name, row.Samples)
	}
	// Output:
	// [{5 50} {1 10}]
	// 0 shop 3
	// 0 node 2
	// 1 [outside] 1
	// 0 clear_page 3
	// 0 [unknown] 2
	// 1 [outside] 1
}

func ExampleView_Runs() {
	v := saved()
	for _, run := range v.Last(time.Second).Runs() {
		fmt.Println("ran for", run.To.Sub(run.From), "with times known to", v.Resolution(run))
	}
	// Output: ran for 1s with times known to 1s
}

func ExampleView_Containers() {
	for _, row := range saved().Program(named("shop")).Containers() {
		fmt.Printf("%d %q %q %s\n", row.Samples, row.ID, row.Pod, row.Name)
	}
	// Output:
	// 8 "" "" [host]
}
