package perf

import "testing"

func TestARingIsWholePagesOfAnySize(t *testing.T) {
	const k = 1 << 10
	for _, test := range []struct{ size, page, want int }{
		{4 * k, 4 * k, 4 * k}, {4 * k, 16 * k, 16 * k}, {16 * k, 64 * k, 64 * k}, {0, 64 * k, 64 * k},
		{512 * k, 4 * k, 512 * k}, {512 * k, 16 * k, 512 * k}, {512 * k, 64 * k, 512 * k}, {200 * k, 64 * k, 128 * k},
	} {
		if got := dataBytes(test.size, test.page); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}
