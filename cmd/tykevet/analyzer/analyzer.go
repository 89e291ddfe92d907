// Package analyzer holds the checks of tykevet, for any driver of go/analysis.
package analyzer

import (
	"fmt"
	"go/ast"
	"go/token"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/inspect"
	"golang.org/x/tools/go/ast/inspector"
)

// Analyzer reports misuse of Tyke. Where the source leaves doubt, it is silent.
var Analyzer = &analysis.Analyzer{
	Name: "tykevet",
	Doc: `report misuse of Tyke that the compiler cannot see

It finds an operation that is built and never run, the *DB used inside a read
phase, a pattern with a wrong count of placeholders, and an atomic step that
spans instances.

A comment "//tykevet:ignore reason" exempts the statement or declaration that
starts on its line or, if it stands alone, below it.`,
	Requires:  []*analysis.Analyzer{inspect.Analyzer},
	FactTypes: []analysis.Fact{new(reach)},
	Run:       run,
}

// A checker works on one package.
type checker struct {
	*analysis.Pass
	root    inspector.Cursor
	ignored map[line]bool
}

type line struct {
	file   *token.File
	number int
}

func run(pass *analysis.Pass) (any, error) {
	c := &checker{pass, pass.ResultOf[inspect.Analyzer].(*inspector.Inspector).Root(), map[line]bool{}}
	for file := range c.root.Children() {
		c.readDirectives(file)
	}
	c.checkUnrun()
	c.checkPhases()
	c.checkPatterns()
	c.checkInstances()
	return nil, nil
}

const directive = "//tykevet:ignore"

func (c *checker) readDirectives(file inspector.Cursor) {
	for _, group := range file.Node().(*ast.File).Comments {
		for _, comment := range group.List {
			words := strings.Fields(comment.Text)
			switch at := c.lineOf(comment.Pos()); {
			case words[0] != directive:
			case len(words) == 1:
				c.Reportf(comment.Pos(), "give a reason after %s", directive)
			case c.hasCode(file, at):
				c.ignored[at] = true
			default:
				c.ignored[line{at.file, c.lineOf(group.End()).number + 1}] = true
			}
		}
	}
}

func (c *checker) hasCode(file inspector.Cursor, at line) bool {
	for cursor := range file.Preorder() {
		switch n := cursor.Node().(type) {
		case *ast.Comment, *ast.CommentGroup:
		default:
			if c.lineOf(n.Pos()) == at || c.lineOf(n.End()) == at {
				return true
			}
		}
	}
	return false
}

func (c *checker) lineOf(pos token.Pos) line {
	return line{c.Fset.File(pos), c.Fset.PositionFor(pos, false).Line}
}

// report makes a finding about n, unless a directive exempts n or what holds it.
func (c *checker) report(n ast.Node, format string, args ...any) {
	at, _ := c.root.FindNode(n)
	for holder := range at.Enclosing() {
		if c.ignored[c.lineOf(holder.Node().Pos())] {
			return
		}
	}
	c.Report(analysis.Diagnostic{Pos: n.Pos(), End: n.End(), Message: fmt.Sprintf(format, args...)})
}
