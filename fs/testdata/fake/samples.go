package fake

import (
	"fmt"
	"strings"
	"time"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

// The users of the machine. Every name that Alice may not see has "secret" in it.
const (
	Alice = 61001
	Bob   = 61002
)

type (
	frame   = fakeview.Frame
	process = fakeview.Process
	sample  = fakeview.Sample
)

func native(image, method string, line int32) frame {
	return frame{Image: image, Method: method, Tier: view.Native, File: "/src/mat mul.c", Line: line}
}

func kernel(method string) frame { return frame{Image: "[kernel]", Method: method, Tier: view.Kernel} }

func matmul(image string, multiply, add uint64) []sample {
	p := process{PID: 100, Name: "matmul", UID: Alice}
	main := native(image, "main", 40)
	return []sample{
		{At: time.Second, Process: p, TID: 100, Thread: "matmul", Cgroup: "/user/alice", Count: multiply, Stack: []frame{main, native(image, "multiply", 12)}},
		{At: 3 * time.Second, Process: p, TID: 101, Thread: "worker", Cgroup: "/user/alice", CPU: 1, Count: add, Stack: []frame{main, native(image, "add", 7)}},
	}
}

// alices are the samples of Alice's own processes.
func alices() []sample {
	const image = "/opt/v2/matmul"
	shell := process{PID: 100, Name: "sh", UID: Alice, Exited: time.Second / 2}
	samples := []sample{{At: time.Second / 4, Process: shell, TID: 100, Thread: "sh", Cgroup: "/user", Count: 2,
		Stack: []frame{{Image: "/bin/dash", Method: "[unknown]", Tier: view.Native, Hint: "dash is stripped; install its debug package"}}}}
	samples = append(samples, matmul(image, 50, 10)...)
	faulting := samples[1]
	faulting.Count, faulting.Stack = 8, []frame{native(image, "main", 40), native(image, "multiply", 12), kernel("secret_fault"), kernel("secret_clear_page")}
	return append(samples, faulting)
}

func others() []sample {
	java := process{PID: 2000, NSPID: 1, Name: "secret-java-ser", UID: Bob, Hint: "secret-java-ser needs a flag"}
	setuid := process{PID: 300, Name: "secret-passwd", UID: Alice, Private: true}
	run := frame{Image: "[jit]", Method: "secret.Shop.run", Tier: view.Interpreted}
	total := frame{Image: "[jit]", Method: "secret.Cart.total", Tier: view.Optimized, File: "secret/Cart.java", Line: 31}
	return []sample{
		{At: 3 * time.Second, Process: java, TID: 2001, Thread: "secret pool 1", Cgroup: "/secret/shop", CPU: 10, Count: 16, Stack: []frame{run, total, total}},
		{At: 3 * time.Second, Process: java, TID: 2001, Thread: "secret pool 1", Cgroup: "/secret/shop", CPU: 2, Count: 4, Stack: []frame{run}, Truncated: true},
		{At: 4 * time.Second, Process: setuid, TID: 300, Thread: "secret-passwd", Cgroup: "/secret", CPU: 2, Count: 6,
			Stack: []frame{{Image: "/bin/secret-passwd", Method: "secret_hash", Tier: view.Native}}},
		{At: 4 * time.Second, Process: process{Name: "[outside]", Outside: true, Private: true}, Thread: "[outside]", Cgroup: "/", Count: 4},
	}
}

const end = 5 * time.Second

// Machine is 100 samples of several users, over five seconds.
func Machine() view.View { return fakeview.New(append(alices(), others()...), 0, end) }

// AliceAlone is the Machine as if nobody else had run anything.
func AliceAlone() view.View { return fakeview.New(alices(), 0, end) }

// Folded is the Machine with its first two seconds folded.
func Folded() view.View { return fakeview.New(append(alices(), others()...), 2*time.Second, end) }

// Before is an earlier build of Alice's program, in another directory.
func Before() view.View { return fakeview.New(matmul("/opt/v1/matmul", 40, 40), 0, end) }

// Empty has no samples.
func Empty() view.View { return fakeview.New(nil, 0, end) }

// Hostile has names that could break a row, a path or a terminal.
func Hostile() view.View {
	long := strings.Repeat("std::é/", 60)
	var samples []sample
	for i, name := range []string{"a b", "x\n  1 100.00 forged", "\x1b[2J", `back\slash`, "\xff\xfe", "a;b", "100%", "..", "a/b", "123", "7~1", "", " edge ", "\u009b\u202e", `"<script>`, long + "1", long + "2"} {
		short := name[:min(len(name), 15)]
		samples = append(samples, sample{
			At: time.Second, Process: process{PID: int32(10 + i), Name: short}, TID: int32(10 + i), Thread: short, Cgroup: "/c" + name, Count: 1,
			Stack: []frame{{Image: "/lib" + name, Method: name, Tier: view.Native}},
		})
	}
	return fakeview.New(samples, 0, end)
}

// Large has a table of methods of several hundred kilobytes.
func Large(methods int) view.View {
	var samples []sample
	for i := range methods {
		samples = append(samples, sample{
			At: time.Second, Process: process{PID: 5, Name: "big"}, TID: 5, Thread: "big", Cgroup: "/", Count: uint64(1 + i%7),
			Stack: []frame{native("/bin/big", fmt.Sprintf("some::long::namespace::method_%d", i), 1)},
		})
	}
	return fakeview.New(samples, 0, end)
}
