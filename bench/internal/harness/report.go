package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

const columns = "%-28s %9s %9s %6s %6s %-5s  %s\n"

// WriteHeading writes the table's first line.
func WriteHeading(w io.Writer) {
	fmt.Fprintf(w, columns, "row", "tyke", "best peer", "ratio", "target", "", "peers (operations a second, or bytes)")
}

// WriteLine writes the result as a line of the table, and one for each part.
func (r Result) WriteLine(w io.Writer) {
	verdict := "met"
	if r.Ratio < r.target {
		verdict = "short"
	}
	var peers []string
	for _, name := range slices.Sorted(maps.Keys(r.Peers)) {
		peers = append(peers, fmt.Sprintf("%s %.0f", name, r.Peers[name]))
	}
	fmt.Fprintf(w, columns, r.Row, fmt.Sprintf("%.0f", r.Tyke), fmt.Sprintf("%.0f", r.Peers[r.best]),
		fmt.Sprintf("%.2f", r.Ratio), fmt.Sprint(r.target), verdict, strings.Join(peers, ", "))
	for _, part := range r.parts {
		part.WriteLine(w)
	}
}

// A Profile is the CPU profile of several rounds, without what lies between them.
type Profile struct{ rounds []*profile.Profile }

func (p *Profile) record() (stop func()) {
	var buf bytes.Buffer
	Check(pprof.StartCPUProfile(&buf))
	return func() {
		pprof.StopCPUProfile()
		p.rounds = append(p.rounds, Must(profile.Parse(&buf)))
	}
}

// Save writes the profile to a file, for go tool pprof.
func (p *Profile) Save(name string) error {
	merged, err := profile.Merge(p.rounds)
	if err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(merged.Write(file), file.Close())
}
