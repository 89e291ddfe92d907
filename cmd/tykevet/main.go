// Tykevet reports misuse of Tyke that the compiler cannot see.
//
//	go vet -vettool="$(which tykevet)" ./...
//
// It also runs alone, as "tykevet ./...". The checks are those of
// [analyzer.Analyzer].
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/tyke-kv/tyke/cmd/tykevet/analyzer"
)

func main() { singlechecker.Main(analyzer.Analyzer) }
