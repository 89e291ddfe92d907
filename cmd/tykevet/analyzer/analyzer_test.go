package analyzer_test

import (
	"path/filepath"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/tyke-kv/tyke/cmd/tykevet/analyzer"
)

// The packages in testdata belong to this module, so they import the real Tyke.
// One run covers them all, because loading their dependencies is what takes time.
func TestAnalyzer(t *testing.T) {
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	var packages []string
	for _, name := range []string{"unrun", "phase", "patterns", "instances", "indirect"} {
		packages = append(packages, "./cmd/tykevet/analyzer/testdata/"+name)
	}
	analysistest.Run(t, root, analyzer.Analyzer, packages...)
}
