package tree

import (
	"testing"

	"github.com/proffs/proffs/fs/testdata/fake"
)

// BenchmarkReports reads reports of 20,000 rows: the query, the sort and the layout.
func BenchmarkReports(b *testing.B) {
	files := over(fake.With(fake.Large(20_000)))
	for _, name := range []string{"samples", "methods", "methods.json", "stacks"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := files.ReadFile(name); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
