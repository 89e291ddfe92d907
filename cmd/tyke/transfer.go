package main

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
)

type records = keyspace.Stream[[]keyspace.Record]

// A transfer is a dump, a restore or a copy.
type transfer struct {
	*app
	pattern   string
	overwrite bool
}

func (t *transfer) addFlags(command *cobra.Command, replaced string) *cobra.Command {
	command.Flags().StringVarP(&t.pattern, "match", "m", "*", "take only the keys that fit `PATTERN`, in which * stands for any text")
	command.Flags().BoolVar(&t.overwrite, "overwrite", false, "replace "+replaced)
	command.PreRunE = func(*cobra.Command, []string) (err error) {
		t.pattern, err = unquote(t.pattern)
		return err
	}
	return command
}

const noSnapshot = `The result is no snapshot: keys are read one after another, and large collections
in pages. Stop the writers if keys must agree with each other.`

// export streams a database's keys, and shows the progress in bytes, since one key may be most of the work.
func (t *transfer) export(space *keyspace.Space) records {
	return func(ctx context.Context, emit func([]keyspace.Record) error) error {
		return space.Export(t.pattern, t.report)(ctx, func(batch []keyspace.Record) error {
			var bytes int
			for i := range batch {
				bytes += len(batch[i].Key) + int(batch[i].Bytes())
			}
			t.advance(bytes)
			return emit(batch)
		})
	}
}

// summarize prints the result: to standard error, if standard output has the data.
func (t *transfer) summarize(aside bool, value any, parts ...string) {
	if t.problems > 0 {
		parts = append(parts, count(t.problems, "problem"))
	}
	if line := strings.Join(parts, "; ") + "."; aside {
		t.say(line, value)
	} else {
		t.result(line, value)
	}
}

// load writes records, and says how many even if it fails.
func (t *transfer) load(ctx context.Context, target *keyspace.Space, did string, source records) error {
	tally, err := target.Import(ctx, source, t.overwrite, t.report)
	t.endProgress()
	parts := []string{did + " " + count(tally.Written, "key")}
	if err != nil {
		parts[0] = "Stopped after " + count(tally.Written, "key")
	}
	if tally.Identical > 0 {
		parts = append(parts, humanize.Comma(tally.Identical)+" already there")
	}
	if tally.Expired > 0 {
		parts = append(parts, humanize.Comma(tally.Expired)+" expired")
	}
	t.summarize(err != nil, struct {
		keyspace.Tally
		Problems int64 `json:"problems"`
	}{tally, t.problems}, parts...)
	return err
}
