package php

import "github.com/proffs/proffs/jit/internal/remote"

// readFrameless returns the builtins that 8.4 and later call with no frame, such as preg_match, by the addresses of
// their code. Their tables never change once PHP has started. Those that cannot be read stay native frames.
func readFrameless(memory *remote.Memory, e *executor) map[uint64]*function {
	const functionName, stringText, maxFunctions = 8, 24, 256
	byHandler := map[uint64]*function{}
	if e.FramelessHandlers == 0 {
		return byHandler
	}
	r := remote.Reader{Memory: memory}
	handlers, functions := r.Word(e.FramelessHandlers), r.Word(e.FramelessFunctions)
	for i := range uint64(maxFunctions) {
		handler := r.Word(handlers + 8*i)
		name := r.Text(r.Word(r.Word(functions+8*i)+functionName) + stringText)
		if handler == 0 || r.Err != nil {
			break
		}
		byHandler[handler] = newFunction(name, "")
	}
	return byHandler
}
