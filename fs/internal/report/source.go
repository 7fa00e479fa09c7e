package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/listing"
	"github.com/proffs/proffs/fs/internal/text"
)

// Files is how one reader gets at sources and binaries.
type Files struct {
	Lister *listing.Lister
	Reader collector.Caller
	Fetch  bool // debuginfod may be asked
}

func (q *query) listingRequest() listing.Request {
	i := q.path.listingStep()
	listed, v := q.path.steps[i].code, q.view
	if q.path.cutAfter(i) == "" { // otherwise its callees' samples would count as its own
		v = Path{slices.Delete(slices.Clone(q.path.steps), i, i+1)}.apply(q.Profile.View)
	}
	return listing.Request{View: v, Method: listed.method, Offset: listed.offset, Reader: q.Files.Reader, Fetch: q.Files.Fetch}
}

func source(q *query) ([]byte, error) {
	sections := q.Files.Lister.Source(q.listingRequest())
	return q.listing(sections, fmt.Sprintf("%6s  source", "line"), func(r listing.Row) string {
		return fmt.Sprintf("%6d  %s", r.Line, text.Sentence(r.Text))
	}), nil
}

// listing lays out notes, a header, and sections whose rows have samples in the margin. Every line that is not a row
// starts with #, and a dot stands for none, so that the samples stand out and the columns stay in place.
func (q *query) listing(sections []listing.Section, header string, body func(listing.Row) string) []byte {
	notes := q.notesWith(func() string {
		if len(sections) == 0 {
			return q.whyEmpty()
		}
		return "no samples were taken in the method itself; total counts those in what it calls or has inlined"
	})
	if cut := q.path.cutAfter(q.path.listingStep()); cut != "" && len(sections) == 0 && q.summary.Samples > 0 {
		notes = append(notes, droppedBy(cut))
	}
	for _, section := range sections {
		notes = appendNew(notes, section.Notes...)
	}
	var b []byte
	for _, note := range notes {
		b = fmt.Appendf(b, "# %s\n", text.Sentence(note))
	}
	const margin = "%9s %6s %8s %s"
	b = fmt.Appendf(b, margin+"\n", "# samples", "pct", "total", header)
	for _, section := range sections {
		b = fmt.Appendf(b, "# %s\n", text.Sentence(section.Title))
		for _, r := range section.Rows {
			if r.AfterGap {
				b = append(b, "# ...\n"...)
			}
			samples, percent, total := ".", ".", "."
			if r.Samples > 0 {
				samples, percent = text.Int(r.Samples), text.Decimal(q.percent(r.Value))
			}
			if r.Total > 0 {
				total = text.Int(r.Total)
			}
			b = append(append(b, strings.TrimRight(fmt.Sprintf(margin, samples, percent, total, body(r)), " ")...), '\n')
		}
	}
	return b
}
