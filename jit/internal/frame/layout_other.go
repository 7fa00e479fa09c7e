//go:build !amd64

package frame

// Other architectures walk frame pointers.
const readsCode = false

func explore(func(uint64) []byte, uint64, bool) layout { return layout{} }

func isPrologue([]byte) bool { return false }

func traceSpill([]byte, uint64) (uint64, bool) { return 0, false }

func trampolineLayout(_, _ uint64) layout { return layout{} }
