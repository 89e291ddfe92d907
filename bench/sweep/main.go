// Sweep times the operations of tyke and its libraries, at the sizes that the benchmark's
// rows leave out. On Redis it compares each with the same work by hand; on every
// backend it flags what grows faster than its work. Run it with make sweep.
//
// The operations are tables, in values.go, collections.go, steps.go and a file for each library.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tyke-kv/tyke/bench/internal/harness"
)

var ctx = context.Background()

func main() {
	harness.ServeHelper()
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "sweep:", err)
		os.Exit(1)
	}
}

// A filter is a comma-separated list of patterns, as in [path.Match].
type filter string

func (f filter) admits(name string) bool {
	return slices.ContainsFunc(strings.Split(string(f), ","), func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return ok
	})
}

type settings struct {
	ops, sizes, goroutines filter
	time                   time.Duration
	profile                *harness.Profile
}

func (s settings) admits(op *operation, p point) bool {
	return s.ops.admits(op.name) && s.sizes.admits(strconv.Itoa(p.Size)) && s.goroutines.admits(strconv.Itoa(p.Goroutines))
}

func run(args []string, out io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("sweep", flag.ExitOnError)
	backends := flags.String("backend", "redis", "comma-separated `names` among redis, mem, bolt, lmdb and postgres")
	flags.StringVar((*string)(&s.ops), "op", "*", "comma-separated `names` of operations, with * as a wildcard")
	flags.StringVar((*string)(&s.sizes), "size", "*", "only the cases with these `sizes`")
	flags.StringVar((*string)(&s.goroutines), "goroutines", "*", "only the cases with these `counts` of goroutines")
	flags.DurationVar(&s.time, "time", 25*time.Millisecond, "time on the clock for each contestant in a case")
	profile := flags.String("cpuprofile", "", "write a CPU profile of Tyke's rounds, lengthened to a second each, to this `file`")
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name operations with -op", flags.Arg(0))
	}
	if *profile != "" {
		s.profile = new(harness.Profile)
	}

	r := newReport(out)
	var failures []error
	for name := range strings.SplitSeq(*backends, ",") {
		failures = append(failures, harness.WithEnv(func(e *harness.Env) error { return start(e, name).sweep(s, r) }))
	}
	if len(r.results) == 0 {
		return errors.Join(append(failures, errors.New("no case ran"))...)
	}
	r.writeGaps()
	if s.profile != nil {
		failures = append(failures, s.profile.Save(*profile))
	}
	return errors.Join(failures...)
}
