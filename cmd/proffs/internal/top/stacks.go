package top

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/fs"
)

// stack is a line of the file stacks, or what is left of it below a node.
type stack struct {
	frames  string
	samples uint64
}

// node is a frame of a call tree. Its children are worked out only when it is opened.
type node struct {
	name    string
	id      uint64 // a hash of the names from the root
	samples uint64
	below   []stack
	open    bool
}

func (p *Page) parseStacks(content []byte) error {
	p.columns, p.rows, p.about.Rows = []column{{"samples", true}, {"pct", true}, {name: "method"}}, nil, 0
	if p.about.Unit == "bytes" { // which are what its lines count
		p.columns[0].name = "value"
	}
	for line := range strings.Lines(string(content)) {
		space := strings.LastIndexByte(line, ' ')
		samples, err := strconv.ParseUint(strings.TrimSpace(line[space+1:]), 10, 64)
		if err != nil || space < 0 {
			return fmt.Errorf("reading the stacks: %q does not end in a count", line)
		}
		p.stacks = append(p.stacks, stack{line[:space], samples})
	}
	return nil
}

// callTree lays out stacks as rows, from the outermost frame inwards or the reverse.
type callTree struct {
	outwards bool
	toggled  map[uint64]bool // by node: whether the user has opened or closed it
}

var nodeSeed = maphash.MakeSeed()

// next cuts the next frame off a stack.
func (t callTree) next(frames string) (frame, rest string) {
	if t.outwards {
		i := strings.LastIndexByte(frames, ';')
		return frames[i+1:], frames[:max(i, 0)]
	}
	frame, rest, _ = strings.Cut(frames, ";")
	return frame, rest
}

// from drops the frames before the first of a method. Stacks that lack it stay whole.
func (t callTree) from(f focus, all []stack) []stack {
	if f.name == "" || f.function {
		return all
	}
	isFocus := map[string]bool{}
	all = slices.Clone(all)
	for i, s := range all {
		for frames := s.frames; frames != ""; {
			frame, rest := t.next(frames)
			is, known := isFocus[frame]
			if !known {
				is = fs.Element(unescape(frame)) == f.name
				isFocus[frame] = is
			}
			if is {
				all[i].frames = frames
				break
			}
			frames = rest
		}
	}
	return all
}

// children returns the frames that follow a node, largest first.
func (t callTree) children(parent *node) (children []*node) {
	byName := map[string]*node{}
	for _, s := range parent.below {
		name, rest := t.next(s.frames)
		child := byName[name]
		if child == nil {
			child = &node{name: name, id: parent.id*31 + maphash.String(nodeSeed, name)}
			byName[name], children = child, append(children, child)
		}
		if child.samples += s.samples; rest != "" {
			child.below = append(child.below, stack{rest, s.samples})
		}
	}
	slices.SortFunc(children, func(a, b *node) int { return cmp.Or(cmp.Compare(b.samples, a.samples), cmp.Compare(a.name, b.name)) })
	return children
}

// rows returns the nodes that show. An only child is open at first, and a chain of them is indented once, so that deep
// stacks fit.
func (t callTree) rows(p *Page) (rows []row) {
	var all uint64
	for _, s := range p.stacks {
		all += s.samples
	}
	var add func(parent *node, hasSiblings bool, indent string)
	add = func(parent *node, hasSiblings bool, indent string) {
		children := t.children(parent)
		if hasSiblings || len(children) > 1 && parent.name != "" {
			indent += "  "
		}
		for _, n := range children {
			open, toggled := t.toggled[n.id]
			n.open = open || !toggled && len(children) == 1
			sign := "+ "
			if len(n.below) == 0 {
				sign = "  "
			} else if n.open {
				sign = "- "
			}
			pct := strconv.FormatFloat(100*float64(n.samples)/float64(max(all, 1)), 'f', 2, 64)
			rows = append(rows, row{
				cells: []string{strconv.FormatUint(n.samples, 10), pct, indent + sign + n.name},
				key:   strconv.FormatUint(n.id, 16), method: n.name, node: n,
			})
			if n.open {
				add(n, len(children) > 1, indent)
			}
		}
	}
	add(&node{below: t.from(p.request.place.focus, p.stacks)}, false, "")
	return rows
}

// openHottest opens a node, its largest child, and so on to the end.
func (t callTree) openHottest(n *node) {
	for ; len(n.below) > 0; n = t.children(n)[0] {
		t.toggled[n.id] = true
	}
}
