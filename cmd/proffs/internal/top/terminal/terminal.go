// Package terminal runs top's model in a terminal. It is the only package that knows of tcell.
package terminal

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gdamore/tcell/v2"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/cmd/proffs/internal/top"
)

const (
	// mostReads lets the user leave a slow page without waiting for it, but not pile up queries by holding a key.
	mostReads = 3
	// A large view is refreshed less often: after idleFactor times as long as its reads take, up to longestIdle.
	idleFactor  = 20
	longestIdle = 10 * time.Second
)

// Options is what to show, and how often to read it again.
type Options struct {
	Source top.Source
	Start  top.Place
	Delay  time.Duration
	// Stop ends the run. A signal must come through here, or it would leave the terminal raw.
	Stop <-chan os.Signal
}

// read is the outcome of some work on the source.
type read struct {
	request top.Request
	page    *top.Page // nil if the source was only checked
	err     error
	took    time.Duration
}

type session struct {
	Options
	screen  tcell.Screen
	palette map[top.Style]tcell.Style
	model   *top.Model
	drawn   []top.Line // nil after a resize
	ends    []int      // of those lines, in cells

	reads   chan read
	reading []top.Request // a check of the source is the zero request
	due     time.Time     // of the next refresh
	took    time.Duration // the latest page; 0 before the first
}

// Run returns when the user quits, a signal comes, or the source is gone. By then the terminal is as it was.
func Run(options Options) (os.Signal, error) {
	screen, err := tcell.NewScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot draw on this terminal (TERM=%q): %w; set TERM, or add `| cat` for one plain table", os.Getenv("TERM"), err)
	}
	defer screen.Fini()
	screen.RegisterRuneFallback(top.Ellipsis, "~")
	screen.RegisterRuneFallback(top.Bar, "#")
	s := &session{
		Options: options, screen: screen, palette: palette(screen.Colors() >= 8),
		model: top.New(options.Source, options.Start), reads: make(chan read, mostReads),
	}
	s.model.Resize(screen.Size())
	return s.loop()
}

func (s *session) loop() (os.Signal, error) {
	events := make(chan tcell.Event, 64)
	go s.screen.ChannelEvents(events, nil)
	tick := time.NewTicker(s.Delay)
	defer tick.Stop()
	for changed := true; ; {
		if changed && len(events) == 0 { // keys that have piled up are all taken first
			if request, has, stale := s.model.Wants(); stale {
				s.start(request, has)
			}
			s.draw()
		}
		changed = true
		select {
		case signal := <-s.Stop:
			return signal, nil
		case event := <-events:
			if quit, err := s.handle(event); quit || err != nil {
				return nil, err
			}
		case r := <-s.reads:
			if err := s.finish(r); err != nil {
				return nil, err
			}
		case now := <-tick.C:
			if changed = false; len(s.reading) > 0 {
				continue
			}
			if request, has, _ := s.model.Wants(); s.model.Live() && now.After(s.due) {
				s.start(request, has)
			} else if s.Source.Mounted() {
				s.start(top.Request{}, nil)
			}
		}
	}
}

// start reads on another goroutine, so that keys work even while the daemon hangs.
func (s *session) start(request top.Request, before *top.Page) {
	if len(s.reading) == mostReads || slices.Contains(s.reading, request) {
		return
	}
	s.reading = append(s.reading, request)
	go func() {
		r, began := read{request: request}, time.Now()
		if request == (top.Request{}) {
			r.err = s.Source.Check()
		} else {
			r.page = s.Source.Load(request, before)
			r.err, r.took = r.page.Err(), time.Since(began)
		}
		s.reads <- r
	}()
}

// finish fails for a source that is gone, and for a first page that cannot be read, which is a mistake in the command.
func (s *session) finish(r read) error {
	s.reading = slices.DeleteFunc(s.reading, func(request top.Request) bool { return request == r.request })
	if errors.Is(r.err, top.ErrGone) || r.err != nil && s.took == 0 {
		return r.err
	}
	if r.page != nil {
		// One slow read may only have waited for a new program's symbols.
		s.due, s.took = time.Now().Add(min(idleFactor*min(r.took, s.took), longestIdle)), r.took
		s.model.Show(r.page)
	}
	return nil
}

var namedKeys = map[tcell.Key]top.Key{
	tcell.KeyUp: top.Up, tcell.KeyDown: top.Down, tcell.KeyLeft: top.Left, tcell.KeyRight: top.Right,
	tcell.KeyPgUp: top.PageUp, tcell.KeyPgDn: top.PageDown, tcell.KeyHome: top.Home, tcell.KeyEnd: top.End,
	tcell.KeyEnter: top.Enter, tcell.KeyCtrlJ: top.Enter, tcell.KeyEscape: top.Escape, tcell.KeyTab: top.Tab, tcell.KeyBacktab: top.BackTab,
	tcell.KeyBackspace: top.Backspace, tcell.KeyBackspace2: top.Backspace, tcell.KeyCtrlU: top.EraseLine, tcell.KeyCtrlW: top.EraseWord,
	tcell.KeyCtrlP: top.Up, tcell.KeyCtrlN: top.Down, tcell.KeyCtrlB: top.PageUp, tcell.KeyCtrlF: top.PageDown, tcell.KeyF1: "?",
}

func (s *session) handle(event tcell.Event) (quit bool, err error) {
	switch event := event.(type) {
	case *tcell.EventError:
		return true, fmt.Errorf("reading the terminal: %w", event)
	case *tcell.EventResize:
		s.redraw()
	case *tcell.EventKey:
		switch event.Key() {
		case tcell.KeyCtrlC:
			return true, nil
		case tcell.KeyCtrlL:
			s.screen.Sync()
		case tcell.KeyCtrlZ:
			return false, s.suspend()
		case tcell.KeyRune:
			if event.Modifiers()&tcell.ModAlt != 0 { // or a key that came hard upon Esc
				s.model.Press(top.Escape)
			}
			return s.model.Press(top.Key(event.Rune())), nil
		default:
			if key, ok := namedKeys[event.Key()]; ok {
				return s.model.Press(key), nil
			}
		}
	}
	return false, nil
}

func (s *session) redraw() {
	s.drawn = nil
	s.model.Resize(s.screen.Size())
}

// suspend does what Ctrl-Z would, were the terminal not raw.
func (s *session) suspend() error {
	if err := s.screen.Suspend(); err != nil {
		return err
	}
	err := unix.Kill(0, unix.SIGTSTP)
	// The signal may go to another thread, and must have stopped this one before it takes the terminal again.
	time.Sleep(100 * time.Millisecond)
	err = errors.Join(err, s.screen.Resume())
	s.redraw()
	return err
}

func (s *session) draw() {
	lines := s.model.Render()
	if s.drawn == nil {
		s.screen.Clear()
		s.drawn, s.ends = make([]top.Line, len(lines)), make([]int, len(lines))
	}
	for y, line := range lines {
		if slices.Equal(line, s.drawn[y]) {
			continue
		}
		x := 0
		for _, span := range line {
			style := s.palette[span.Style]
			for rest, cells := span.Text, 1; rest != "" && cells > 0; x += cells {
				rest, cells = s.screen.Put(x, y, rest, style)
			}
		}
		for blank := x; blank < s.ends[y]; blank++ {
			s.screen.Put(blank, y, " ", tcell.StyleDefault)
		}
		s.ends[y] = x
	}
	s.drawn = lines
	s.screen.Show()
}

// palette uses the terminal's own first colours, which suit its background. tcell counts none under NO_COLOR.
func palette(inColour bool) map[top.Style]tcell.Style {
	plain := tcell.StyleDefault
	styles := map[top.Style]tcell.Style{
		top.Title: plain.Reverse(true).Bold(true), top.Selected: plain.Reverse(true), top.Strong: plain.Bold(true),
		top.Faint: plain.Dim(true), top.Hot: plain.Bold(true),
	}
	if inColour {
		styles[top.Title] = plain.Background(tcell.ColorNavy).Foreground(tcell.ColorWhite).Bold(true)
		styles[top.Hot], styles[top.Warm] = plain.Foreground(tcell.ColorMaroon).Bold(true), plain.Foreground(tcell.ColorGreen)
		styles[top.Note], styles[top.Kernel] = plain.Foreground(tcell.ColorOlive), plain.Foreground(tcell.ColorTeal)
	}
	return styles
}
