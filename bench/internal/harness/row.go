// Package harness measures Tyke against its peers, and reports the ratio.
//
// A row is a [Contest]: a function that sets up servers and clients in an
// [Env], and returns the contestants. Set-up code reports failure by [Must] and
// [Check], which end the row with an error.
package harness

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Tyke names the contestant that is compared with the best of the others.
const Tyke = "tyke"

// A Contest sets up one piece of work, and returns who does it.
type Contest func(*Env) []Contestant

// A Row is a line of the report.
type Row struct {
	Name   string
	Target float64 // the ratio to reach

	contest Contest
	parts   []Row // in place of a contest
}

// A Part is one contest in a row that reports the worst of several.
type Part struct {
	Name    string
	Contest Contest
}

var rows []Row

// Add declares a row. Call it from init.
func Add(name string, target float64, contest Contest) {
	rows = append(rows, Row{Name: name, Target: target, contest: contest})
}

// AddWorstOf declares a row whose ratio is the lowest of its parts'. A part can
// be run alone, as "row/part".
func AddWorstOf(name string, target float64, parts ...Part) {
	row := Row{Name: name, Target: target}
	for _, p := range parts {
		row.parts = append(row.parts, Row{Name: name + "/" + p.Name, Target: target, contest: p.Contest})
	}
	rows = append(rows, row)
}

// Select returns the rows that a comma-separated list names, in its order. A
// name may hold wildcards, as in [path.Match]. The empty list means every row.
func Select(list string) ([]Row, error) {
	if list == "" {
		return rows, nil
	}
	known := slices.Clone(rows)
	var names []string
	for _, row := range rows {
		known, names = append(known, row.parts...), append(names, row.Name)
	}
	var selected []Row
	for pattern := range strings.SplitSeq(list, ",") {
		before := len(selected)
		for _, row := range known {
			if ok, _ := path.Match(pattern, row.Name); ok { // a malformed pattern matches nothing
				selected = append(selected, row)
			}
		}
		if len(selected) == before {
			return nil, fmt.Errorf("no row matches %q; the rows are %s", pattern, strings.Join(names, ", "))
		}
	}
	return selected, nil
}
