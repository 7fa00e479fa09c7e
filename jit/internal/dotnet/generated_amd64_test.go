package dotnet

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
)

// Statements, one a line. In the compound ones, BODY stands for more.
var (
	simpleStatements = []string{
		"Stop();", "Stop(a);", "a = Stop(b);", "b += Stop(a);", "sink += Stop();", "box.Value = Stop(a);", "box.Value += Stop();",
		"list.Add(Stop(a));", "a ^= b * 3;", "b = list.Count;", "a = b > 2 ? Stop(a) : b;", "if (Stop(a) < 0) return a;",
		"box = new StrongBox<int>(Stop(b));", "b = $\"{Stop(a)}\".Length;", "if (a == -77) throw new Exception();",
		"{ int t = Stop(a);\nb = Stop(t); }", "{ int t = Stop(a);\nb += t; }", "{ int t = Stop();\nsink = Stop(t) + t; }",
		"{ int t = b > 2 ? a : 1;\nStop(t); }",
	}
	compoundStatements = []string{
		"if ((a & 1) == 0) {\nBODY}", "if (Stop(b) > 3) {\nBODY} else {\nBODY}", "for (int iN = 0; iN < n; iN++) {\nBODY}",
		"foreach (int xN in new List<int> { a }) {\nBODY}", "switch (b & 3) {\ncase 0:\nBODYbreak;\ncase 1:\nBODYbreak;\ncase 2:\nBODYbreak;\n}",
		"lock (list) {\nBODY}", "int wN = n;\nwhile (wN-- > 0) {\nBODY}",
	}
)

// generatedSource is Stops.Generated, which stops in random methods. It is the same each time.
func generatedSource() []byte {
	const runs = 2
	methods := 40
	if os.Getenv("PROFFS_TEST_ALL") != "" {
		methods = 400
	}
	random, variables := rand.New(rand.NewPCG(1, 2)), 0
	var body func(depth int) string
	body = func(depth int) (text string) {
		for range 1 + random.IntN(2+2*depth) {
			if depth == 0 || random.IntN(3) > 0 {
				text += simpleStatements[random.IntN(len(simpleStatements))] + "\n"
				continue
			}
			variables++
			statement := strings.ReplaceAll(compoundStatements[random.IntN(len(compoundStatements))], "N", fmt.Sprint(variables))
			for strings.Contains(statement, "BODY") {
				statement = strings.Replace(statement, "BODY", body(depth-1), 1)
			}
			text += statement + "\n"
		}
		return text
	}
	source := []byte("using System; using System.Collections.Generic; using System.Runtime.CompilerServices;\npartial class Stops {\n")
	calls := ""
	for i := range methods {
		source = fmt.Appendf(source, "[MethodImpl(MethodImplOptions.NoInlining)]\n"+
			"static int M%d(int a, int b, int n, List<int> list, StrongBox<int> box) {\n%sreturn a + b;\n}\n", i, body(2))
		calls += fmt.Sprintf("M%d(i, 5 * i, 1, new(), new());\n", i)
	}
	return fmt.Appendf(source, "static void Generated() {\nfor (int i = 0; i < %d; i++) {\n%s}\n}\n}\n", runs, calls)
}
