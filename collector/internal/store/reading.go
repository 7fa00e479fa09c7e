package store

import "time"

// AddReadings tells another store that the gauge held what it holds now throughout some periods. A row there is what one
// thread and stack held within one second, times that length of time: so byte-seconds, which unlike bytes can be added up
// and folded as any samples can. Divided by the time that they cover, they give the mean.
func (g *Gauge) AddReadings(to *Store, periods []Period, wallOffset int64) {
	if len(periods) == 0 {
		return
	}
	var (
		held  Table[TotalID, Row]
		byKey Index[TotalID]
	)
	for row := range g.alive {
		addTotal(&held, &byKey, row)
	}
	stack := storedStack{tables: &g.tables}
	for id := range TotalID(held.Len()) {
		*held.edit(id) = to.imported(*held.At(id), &stack)
	}
	for _, period := range periods {
		for period.From < period.To {
			const second = Time(time.Second)
			start := period.From - (period.From+Time(wallOffset))%second
			end := min(period.To, start+second)
			part := func(n uint64) uint64 { // the parts of a second add up to n
				return scaled(n, float64(end-start)/float64(second)) - scaled(n, float64(period.From-start)/float64(second))
			}
			for row := range held.All {
				if count, value := part(row.Count()), part(row.Value); count+value > 0 {
					to.tables.History.Append(NewRow(period.From, row.Task, row.Stack, NoCPU, count, value, row.Truncated()))
					to.added++
				}
			}
			period.From = end
		}
	}
}
