package repotest

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestMisuseDoesNotCompile type-checks each file in testdata/misuse. A line that
// ends in "// ERROR pattern" must fail with a matching message, and every other
// line must compile.
func TestMisuseDoesNotCompile(t *testing.T) {
	t.Parallel()
	names, _ := filepath.Glob("testdata/misuse/*.go")
	if len(names) == 0 {
		t.Fatal("no files to check")
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			positions := token.NewFileSet()
			file, err := parser.ParseFile(positions, name, nil, parser.ParseComments)
			if err != nil {
				t.Fatal(err)
			}
			got := typeErrors(t, positions, file)
			for _, comment := range file.Comments {
				if want, ok := strings.CutPrefix(strings.TrimSpace(comment.Text()), "ERROR "); ok {
					line := positions.Position(comment.Pos()).Line
					if !regexp.MustCompile(want).MatchString(got[line]) {
						t.Errorf("%s:%d: got the error %q, want one that matches %s", name, line, got[line], want)
					}
					delete(got, line)
				}
			}
			for line, message := range got {
				t.Errorf("%s:%d: should compile: %s", name, line, message)
			}
		})
	}
}

// typeErrors returns the compiler's complaints about a file, by line.
func typeErrors(t *testing.T, positions *token.FileSet, file *ast.File) map[int]string {
	args := []string{"-export", "-deps"}
	for _, spec := range file.Imports {
		args = append(args, strings.Trim(spec.Path.Value, `"`))
	}
	pkgs := goList(t, nil, args...)
	messages := map[int]string{}
	config := types.Config{
		Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(pkgs[path].Export) }),
		Error: func(err error) {
			complaint, _ := errors.AsType[types.Error](err) // always of this type
			messages[positions.Position(complaint.Pos).Line] += complaint.Msg
		},
	}
	_, _ = config.Check("misuse", positions, []*ast.File{file}, nil) // Error got them all
	return messages
}
