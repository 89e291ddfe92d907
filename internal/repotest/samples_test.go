package repotest

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestSamplesAreRun(t *testing.T) {
	t.Parallel()
	for _, s := range (tree{t, os.DirFS(root)}).untestedSamples() {
		t.Errorf("%s:%d: this sample is neither in an Example with checked output nor in a tested program under examples:\n%s", s.file, s.line, s.code)
	}
}

func TestUntestedSamplesAreFound(t *testing.T) {
	t.Parallel()
	fenced := func(samples ...string) string { return "```go\n" + strings.Join(samples, "\n```\n```go\n") + "\n```\n" }
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"README.md":     fenced("a()\n  b()", "b()\na()", "type T int", "unchecked()", "inTest()") + "```sh\nmake\n```\n",
		"docs/guide.md": fenced("tested()", "named()", "untested()", "ested()"),
		"example_test.go": `package p
			type T int
			func Example() {
				a()
				b()
				// Output: ab
			}
			func Example_unchecked() {
				unchecked()
			}
			func TestIt() {
				inTest()
			}`,
		"examples/one/main.go":      "package main\nfunc main() {\ntested()\n}",
		"examples/one/main_test.go": "package main\nfunc TestIt() { main() }",
		"examples/two/main.go":      "package main\nfunc main() {\nnamed()\n}",
		"examples/all_test.go":      "package examples\nfunc TestIt() { run(\"./two\") }",
		"examples/three/main.go":    "package main\nfunc main() {\nuntested()\n}",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	var got []string
	for _, s := range (tree{t, files}).untestedSamples() {
		got = append(got, strings.TrimSpace(s.code))
	}
	if want := []string{"b()\na()", "unchecked()", "inTest()", "untested()", "ested()"}; !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

// A tree is a repository's files. A failure to read them ends the test.
type tree struct {
	t     *testing.T
	files fs.FS
}

type sample struct {
	file, code string
	line       int
}

var goBlock = regexp.MustCompile("(?ms)^[ \t]*```go(?:lang)?\\b[^\n]*\n(.*?)^[ \t]*```")

func (r tree) untestedSamples() (untested []sample) {
	tested := normalize(r.testedCode())
	for _, name := range append(r.glob("README.md"), r.glob("docs/*.md")...) {
		text := r.read(name)
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			if code := text[at[2]:at[3]]; !strings.Contains(tested, normalize(code)) {
				untested = append(untested, sample{name, code, 1 + strings.Count(text[:at[0]], "\n")})
			}
		}
	}
	return untested
}

// normalize drops blank lines, indentation and alignment. Its result starts and
// ends with a newline, so that only whole lines match.
func normalize(code string) string {
	var b strings.Builder
	b.WriteByte('\n')
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return b.String()
}

// gap keeps a sample from matching across code that was left out.
const gap = "\n\x00\n"

func (r tree) testedCode() string {
	var code []string
	r.check(fs.WalkDir(r.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case strings.HasSuffix(name, "_test.go"):
			code = append(code, r.checkedExamples(name))
		case strings.HasSuffix(name, ".go") && under(name, "examples") && r.isRun(path.Dir(name)):
			code = append(code, r.read(name))
		}
		return nil
	}))
	return strings.Join(code, gap)
}

// checkedExamples returns the file's Examples that have checked output, with
// the declarations beside them; or nothing if it has no such Example.
func (r tree) checkedExamples(name string) string {
	text, positions := r.read(name), token.NewFileSet()
	file, err := parser.ParseFile(positions, name, text, parser.ParseComments)
	r.check(err)
	checked := map[string]bool{}
	for _, example := range doc.Examples(file) {
		if example.Output != "" {
			checked["Example"+example.Name] = true
		}
	}
	if len(checked) == 0 {
		return ""
	}
	for _, decl := range slices.Backward(file.Decls) {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && testFunc.MatchString(f.Name.Name) && !checked[f.Name.Name] {
			text = text[:positions.Position(f.Pos()).Offset] + gap + text[positions.Position(f.End()).Offset:]
		}
	}
	return text
}

var testFunc = regexp.MustCompile("^(Test|Example|Benchmark|Fuzz)")

// isRun reports whether the program in dir has tests of its own, or is named by
// a test in the directory above.
func (r tree) isRun(dir string) bool {
	return len(r.glob(dir+"/*_test.go")) > 0 || slices.ContainsFunc(r.glob(path.Dir(dir)+"/*_test.go"), func(test string) bool {
		return strings.Contains(r.read(test), path.Base(dir)+`"`)
	})
}

func (r tree) read(name string) string {
	text, err := fs.ReadFile(r.files, name)
	r.check(err)
	return string(text)
}

func (r tree) glob(pattern string) []string {
	names, err := fs.Glob(r.files, pattern)
	r.check(err)
	return names
}

func (r tree) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
