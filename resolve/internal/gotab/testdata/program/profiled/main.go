// Writes Go's own profile of a stack with generic and inlined functions in it.
package main

import (
	"os"
	"runtime/pprof"
)

//go:noinline
func write() {
	if err := pprof.Lookup("goroutine").WriteTo(os.Stdout, 0); err != nil {
		panic(err)
	}
}

func inlined[N int | float64](n N) {
	if n > 0 {
		write()
	}
}

type box[E any] struct{}

//go:noinline
func (b *box[E]) open() {
	inlined(len(os.Args))
}

func main() {
	new(box[string]).open()
}
