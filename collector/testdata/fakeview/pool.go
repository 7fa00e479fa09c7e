package fakeview

import "github.com/proffs/proffs/collector/internal/memory"

// Pool returns a real pool of so many bytes.
func Pool(bytes int) *memory.Pool {
	p := new(memory.Pool)
	p.SetSetting(bytes)
	return p
}
