// Prints what the runtime says about this program's own code, as JSON.
package main

import (
	"encoding/json"
	"os"
	"reflect"
	"runtime"
)

type frame struct {
	Function, File string
	Line           int
}

type place struct {
	PC, Entry uintptr
	Frame     frame
}

var report struct {
	Main  uintptr   // main.main's address
	Stack []frame   // from runtime.CallersFrames
	Calls []uintptr // one address for each physical frame of Stack
	Sweep []place   // from runtime.FuncForPC: the innermost frame only
	C     uintptr   // a C function's address, with cgo
}

//go:noinline
func capture() {
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	innermost := true
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		report.Stack = append(report.Stack, frame{f.Function, f.File, f.Line})
		if innermost {
			report.Calls = append(report.Calls, f.PC)
		}
		innermost = f.Func != nil // nil in an inlined call
	}
}

func inner() { capture() }

func outer() { inner() }

type T struct{}

//go:noinline
func (*T) Run() { outer() }

type list[E any] struct{ items []E }

//go:noinline
func (l *list[E]) each(f func(E)) {
	for _, item := range l.items {
		f(item)
	}
}

func main() {
	l := list[*T]{[]*T{{}}}
	l.each(func(t *T) { t.Run() })

	report.Main = reflect.ValueOf(main).Pointer()
	const span = 4 << 20
	for pc := report.Main - span; pc != report.Main+span; pc += 64 {
		pc := pc + pc/64%64
		if f := runtime.FuncForPC(pc); f != nil {
			file, line := f.FileLine(pc)
			report.Sweep = append(report.Sweep, place{pc, f.Entry(), frame{f.Name(), file, line}})
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
		panic(err)
	}
}
