package outbox

import (
	"log/slog"
	"testing"
)

func TestAPanicInOneCallbackSparesTheRest(t *testing.T) {
	var o Outbox
	delivered := false
	o.Post(func() { panic("broken") })
	o.Post(func() { delivered = true })
	if o.Run(slog.New(slog.DiscardHandler)); !delivered {
		t.Error("the second callback did not run")
	}
}
