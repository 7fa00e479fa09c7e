package flame

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

// scriptData is a tree as data.js reads it. All three are ready for XML.
type scriptData struct {
	Config  string // JSON
	Names   string // one a line, for grep; after a tab, its plain form if that differs
	Numbers string // all else, in the order in which newScriptData writes it
}

type config struct {
	Rules       map[string]float64 `json:"rules"`
	Scale       scale              `json:"scale"`
	Palette     *palette           `json:"palette"`
	Tiers       []string           `json:"tiers"`
	Marks       [][2]string        `json:"marks"` // each with its explanation
	FoldSigns   map[kind]string    `json:"foldSigns"`
	FoldTexts   map[kind]string    `json:"foldTexts"`
	RestText    string             `json:"restText"`
	Digits      [2]string          `json:"digits"`
	Images      []string           `json:"images"`
	Threads     [][3]string        `json:"threads"` // the names of each one's program, process and itself
	ThreadsNote string             `json:"threadsNote"`
}

// A number is any leading digits and one last digit. Only the leading ones are letters, so the numbers seldom spell
// a word that somebody greps for. None needs escaping in XML.
const (
	lastDigits    = "0123456789!\"#$%'()*+,-./:;=?@[\\]^_`{|}~"
	leadingDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

type numbers []byte

func (b *numbers) add(values ...int) {
	for _, value := range values {
		b.addLarge(uint64(value))
	}
}

func (b *numbers) addLarge(n uint64) {
	const last, leading = uint64(len(lastDigits)), uint64(len(leadingDigits))
	if n < last {
		*b = append(*b, lastDigits[n])
		return
	}
	start := len(*b)
	*b = append(*b, lastDigits[n%last])
	for n /= last; n > 0; n = (n - 1) / leading {
		*b = append(*b, leadingDigits[(n-1)%leading])
	}
	slices.Reverse((*b)[start:])
}

var xmlText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func newScriptData(t *tree, colours *palette) (scriptData, error) {
	c := config{
		Scale: t.scale, Palette: colours, FoldSigns: foldSigns, FoldTexts: foldTexts, RestText: restText,
		Digits: [2]string{lastDigits, leadingDigits}, ThreadsNote: t.threadsNote(),
		Rules: map[string]float64{
			"margin": margin, "rowHeight": rowHeight, "charWidth": svgtext.CharWidth, "firstWide": svgtext.FirstWide,
			"fewestFolded": fewestFolded, "chainShare": chainShare, "longestTrunk": longestTrunk, "trunkShown": trunkShown,
			"minBoxWidth": minBoxWidth, "minTextWidth": minTextWidth, "textPadding": textPadding, "freeRows": freeRows, "minLegible": minLegible,
		},
	}
	for tier := range view.NoTier {
		c.Tiers = append(c.Tiers, tier.String())
	}
	markNames := slices.Sorted(maps.Keys(marks))
	for _, mark := range markNames {
		c.Marks = append(c.Marks, [2]string{mark, marks[mark]})
	}
	for _, thread := range t.threads {
		c.Threads = append(c.Threads, thread.names())
	}

	var names strings.Builder
	size, rows := 1, len(t.rows)
	for _, n := range t.names {
		size += 1 + len(n.full) + bit(n.plain != n.full)*(1+len(n.plain))
	}
	for _, ofThread := range t.threadRows {
		rows += len(ofThread)
	}
	names.Grow(size)
	out, imageAt := make(numbers, 0, 3*len(t.nodes)+4*rows+10*len(t.labels)), map[string]int{}
	for _, n := range t.names {
		names.WriteByte('\n')
		if names.WriteString(n.full); n.plain != n.full {
			names.WriteString("\t" + n.plain)
		}
		if _, known := imageAt[n.image]; !known {
			imageAt[n.image], c.Images = len(c.Images), append(c.Images, n.image)
		}
		out.add(imageAt[n.image], 2*n.shade()+bit(n.library), slices.Index(markNames, n.mark)+1,
			utf8.RuneCountInString(n.plain[n.class:]), utf8.RuneCountInString(n.plain[n.method:]))
	}
	names.WriteByte('\n')
	out.add(len(t.labels))
	for _, l := range t.labels {
		out.add(int(l.name), 2*int(l.tier)+bit(l.mixed))
	}
	out.addNodes(t)
	out.addRows([][]row{t.rows}, t.scale.Differential)
	out.addRows(t.threadRows, t.scale.Differential)

	// Marshal writes <, > and & as \u escapes, so the result needs none for XML.
	text, err := json.Marshal(c)
	return scriptData{string(text), xmlText.Replace(names.String()), string(out)}, err
}

// addNodes writes one number for each node but the root: its label, whether it has a next sibling, and whether it has
// children. The label is 0 if it is the one that last came under the parent's label, as most are.
func (b *numbers) addNodes(t *tree) {
	b.add(len(t.nodes))
	lastChild := make([]int32, len(t.labels))
	for i := 1; i < len(t.nodes); i++ {
		n := &t.nodes[i]
		parent, code := &t.nodes[n.parent], 0
		if last := &lastChild[parent.label]; *last != n.label {
			*last, code = n.label, int(n.label)+1
		}
		b.add(4*code + 2*bit(n.after < parent.after) + bit(int(n.after) > i+1))
	}
}

// addRows writes lists of rows. Their values are mostly multiples of a period, so it divides them by what they share.
func (b *numbers) addRows(lists [][]row, withBase bool) {
	var count int
	var period, basePeriod uint64
	for _, rows := range lists {
		count += len(rows)
		for _, r := range rows {
			period, basePeriod = gcd(r.value, period), gcd(r.base, basePeriod)
		}
	}
	b.add(len(lists), count)
	b.addLarge(period)
	b.addLarge(basePeriod)
	for _, rows := range lists {
		b.add(len(rows))
		var node int32
		for _, r := range rows {
			b.add(int(r.node - node))
			node = r.node
			b.addLarge(r.value / max(period, 1))
			if withBase {
				b.addLarge(r.base / max(basePeriod, 1))
			} else {
				b.addLarge(r.samples)
			}
		}
	}
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (t thread) names() [3]string {
	const maxChars = 60
	withID := func(name string, id int32) string {
		if name = svgtext.Shorten(svgtext.Printable(name), maxChars); id == 0 {
			return name
		}
		return name + " " + strconv.Itoa(int(id))
	}
	return [3]string{withID(t.program, 0), withID(t.program, t.pid), withID(t.name, t.tid)}
}
