package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
)

const (
	// shownProblems bounds the problems that a terminal shows. A file gets all.
	shownProblems = 50

	// Work that ends sooner shows no progress.
	progressDelay = 300 * time.Millisecond
)

// A console has results go to standard output, and all else to standard error.
type console struct {
	out                          *bufio.Writer // keeps its first error for Flush
	outOnTerminal, errOnTerminal bool
	outInFile, json              bool

	mu       sync.Mutex // guards the rest
	stderr   io.Writer
	problems int64
	bar      *progressbar.ProgressBar
	barFrom  time.Time
	pending  int // progress that the bar has yet to hear of
}

func newConsole(stdout, stderr io.Writer) *console {
	c := &console{out: bufio.NewWriterSize(stdout, 64<<10), stderr: stderr, outOnTerminal: isTerminal(stdout), errOnTerminal: isTerminal(stderr)}
	if f, ok := stdout.(*os.File); ok {
		info, err := f.Stat()
		c.outInFile = err == nil && info.Mode().IsRegular()
	}
	return c
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// writeJSON writes a line. Stored text in v must have the type [text.Exact].
func writeJSON(w io.Writer, v any) {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // only w can fail
}

// table prints rows in columns. Their cells must be safe to print.
func (c *console) table(rows [][]any) {
	w := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = fmt.Sprint(cell)
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	w.Flush()
}

// result writes to standard output the line or, with --json, the value.
func (c *console) result(line string, value any) {
	if c.json {
		writeJSON(c.out, value)
	} else {
		fmt.Fprintln(c.out, line)
	}
}

// say writes to standard error the line or, with --json, the value.
func (c *console) say(line string, value any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	if c.json {
		writeJSON(c.stderr, value)
	} else {
		fmt.Fprintln(c.stderr, text.Line(line))
	}
}

func (c *console) note(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	c.say("tyke: "+message, map[string]text.Exact{"note": text.Exact(message)})
}

func (c *console) fail(message, hint string) {
	message = strings.Join(strings.Fields(message), " ")
	c.say("tyke: "+message, map[string]text.Exact{"error": text.Exact(message)})
	if hint != "" && !c.json {
		c.say(hint, nil)
	}
}

// report tells of a problem that does not stop the work, but changes the exit code.
func (c *console) report(p keyspace.Problem) {
	c.mu.Lock()
	c.problems++
	n := c.problems
	c.mu.Unlock()
	if !c.errOnTerminal || n <= shownProblems {
		c.say(fmt.Sprintf("tyke: %v: %s", p.Key, p.Reason), keyspace.Problem{Key: p.Key, Reason: text.Line(p.Reason)})
	} else if n == shownProblems+1 {
		c.note("further problems are only counted; to list them all, send standard error to a file")
	}
}

// startProgress shows on a terminal how the work advances, towards a total if that
// is not negative.
func (c *console) startProgress(doing string, total int64, unit progressbar.Option) {
	if c.endProgress(); !c.errOnTerminal {
		return
	}
	c.barFrom, c.pending = time.Now().Add(progressDelay), 0
	c.bar = progressbar.NewOptions64(total, unit,
		progressbar.OptionSetWriter(c.stderr), progressbar.OptionSetDescription(doing), progressbar.OptionShowCount(),
		progressbar.OptionShowTotalBytes(total > 0), progressbar.OptionSetWidth(15),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	c.bar.StartWithoutRender()
}

var inBytes = progressbar.OptionShowBytes(true)

func inUnits(name string) progressbar.Option {
	return func(bar *progressbar.ProgressBar) {
		progressbar.OptionShowIts()(bar)
		progressbar.OptionSetItsString(name)(bar)
	}
}

func (c *console) advance(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending += n; c.bar != nil && time.Now().After(c.barFrom) {
		_ = c.bar.Add(c.pending)
		c.pending = 0
	}
}

func (c *console) endProgress() {
	if c.bar != nil {
		_ = c.bar.Clear()
		c.bar = nil
	}
}

// count returns text such as "1,000 keys".
func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// moment returns a time in the local zone, or "-" for none.
func moment(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.RFC3339)
}
