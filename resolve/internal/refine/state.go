package refine

import (
	"maps"
	"sync"
	"time"
	"weak"

	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/images"
)

// image is an image together with the state of the work on it.
type image struct {
	*images.Image
	*state
}

// state outlives an unload, so that the pauses in it go on counting.
type state struct {
	mu sync.Mutex // guards the rest; it is taken before the Image's own

	running, next *pass
	searchedAt    time.Time
	download      download
	lookupDue     time.Time      // before this, only a reader or an exit has lines looked up
	failedMapper  elffile.Mapper // through which the file could not be opened
	fewSitesAt    time.Time      // when a background scan last saw that few sites lacked lines
	warned        bool
	hints         map[string]string // see lineHints; only the running pass uses its entries
	splitRetryDue time.Time         // before this, missing .dwo files are not looked for again
}

// pass is one visit to an image: it opens the file, may search for its debug file, and may give its new sites lines.
type pass struct {
	search, lines bool
	asked         time.Time
	done          chan struct{}
	cost          time.Duration // in CPU time, once done
}

// download is the state of one image's requests to debuginfod.
type download struct {
	done  chan struct{} // nil unless one is under way
	pause time.Duration
	due   time.Time
}

// states holds each image's state for as long as the image lives.
type states struct {
	mu      sync.Mutex // guards byImage
	byImage map[weak.Pointer[images.Image]]*state
}

func (s *states) of(list []*images.Image) []image {
	s.mu.Lock()
	defer s.mu.Unlock()
	joined := make([]image, len(list))
	for i, im := range list {
		key := weak.Make(im)
		if s.byImage[key] == nil {
			s.byImage[key] = new(state)
		}
		joined[i] = image{im, s.byImage[key]}
	}
	if len(s.byImage) > 2*len(list) {
		maps.DeleteFunc(s.byImage, func(im weak.Pointer[images.Image], _ *state) bool { return im.Value() == nil })
	}
	return joined
}
