package chart

import (
	"math"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/series"
)

type timeAxis struct {
	span view.Period
	zone *time.Location
}

func (a timeAxis) at(t time.Time) float64 {
	return plotLeft + plotWidth*t.Sub(a.span.From).Seconds()/a.span.To.Sub(a.span.From).Seconds()
}

// box returns a period's place from left to right.
func (a timeAxis) box(p view.Period) box {
	p = series.Overlap(p, a.span)
	return box{X: a.at(p.From), Width: a.at(p.To) - a.at(p.From)}
}

// ticks gives the date where it changes.
func (a timeAxis) ticks() []label {
	const most = 9
	_, offset := a.span.To.In(a.zone).Zone()
	grid := series.Grid{Length: 1, Offset: int64(offset)}.Round(a.span, most)
	layout := "15:04"
	if grid.Length < 60 {
		layout = time.TimeOnly
	}
	var ticks []label
	var dated string
	for _, s := range grid.Steps(series.Runs{a.span}) {
		t := s.Period().From.In(a.zone)
		if t.Before(a.span.From) {
			continue
		}
		ticks = append(ticks, label{X: a.at(t), Y: plotBottom + 16, Text: t.Format(layout)})
		if date := t.Format(time.DateOnly); date != dated {
			ticks, dated = append(ticks, label{X: a.at(t), Y: plotBottom + 30, Text: date}), date
		}
	}
	return ticks
}

// rateAxis goes from 0 to a whole number of round ticks.
type rateAxis struct {
	tick  float64
	count int
}

func newRateAxis(highest float64) rateAxis {
	const most = 6
	if highest == 0 {
		return rateAxis{1, 1}
	}
	tick := math.Pow(10, math.Floor(math.Log10(highest/most)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if tick*factor*most >= highest {
			tick *= factor
			break
		}
	}
	return rateAxis{tick, int(math.Ceil(highest / tick))}
}

func (a rateAxis) at(rate float64) float64 {
	return plotBottom - plotHeight*min(1, rate/(a.tick*float64(a.count)))
}

func (a rateAxis) ticks() []label {
	ticks := make([]label, a.count+1)
	for i := range ticks {
		rate := a.tick * float64(i)
		ticks[i] = label{X: plotLeft - 6, Y: a.at(rate), Text: figure(rate)}
	}
	return ticks
}

// figure writes a rate in a few characters.
func figure(rate float64) string {
	prefix := ""
	for _, larger := range []string{"k", "M", "G", "T"} {
		if rate >= 999.5 {
			rate, prefix = rate/1000, larger
		}
	}
	return strconv.FormatFloat(rate, 'g', 3, 64) + prefix
}
