package control

import (
	"path/filepath"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/aotmaps"
)

func openMap(t Target, args []string) error {
	name, path := args[0], args[1]
	if !filepath.IsAbs(path) {
		return refusal.New(refusal.Invalid, "%q is not an absolute path, and the daemon has no working directory; write: aot NAME $PWD/FILE", path)
	}
	return t.Maps.Load(name, aotmaps.Source{Path: path, Open: t.By.Open})
}
