// Bench compares Tyke's throughput with the fastest of its peers, on servers
// that it starts itself. Run it with make bench.
//
// Each of the other files declares the rows of one topic, in its init function.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tyke-kv/tyke/bench/internal/harness"
)

// keyCount is how many keys a row draws from, unless it says otherwise.
const keyCount = 10_000

var ctx = context.Background()

func main() {
	harness.ServeHelper()
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	var opts harness.Options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	list := flags.String("rows", "", "comma-separated `names` of the rows to run, with * as a wildcard (default all)")
	asJSON := flags.Bool("json", false, "print a line of JSON for each row, in place of the table")
	profile := flags.String("cpuprofile", "", "write a CPU profile of Tyke's rounds, lengthened to a second each, to this `file`")
	flags.DurationVar(&opts.Time, "time", 5*time.Second, "time on the clock for each row")
	flags.IntVar(&opts.Rounds, "rounds", 5, "rounds for each contestant, of which the median counts")
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name rows with -rows", flags.Arg(0))
	}
	if opts.Rounds < harness.MinRounds {
		return fmt.Errorf("-rounds must be at least %d", harness.MinRounds)
	}
	rows, err := harness.Select(*list)
	if err != nil {
		return err
	}
	if *profile != "" {
		opts.Profile = new(harness.Profile)
	}

	if !*asJSON {
		harness.WriteHeading(out)
	}
	var failures []error
	for _, row := range rows {
		result, err := row.Run(opts)
		switch {
		case err != nil:
		case *asJSON:
			err = json.NewEncoder(out).Encode(result)
		default:
			result.WriteLine(out)
		}
		failures = append(failures, err)
	}
	if opts.Profile != nil {
		failures = append(failures, opts.Profile.Save(*profile))
	}
	return errors.Join(failures...)
}
