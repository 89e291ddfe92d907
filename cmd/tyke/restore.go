package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/dump"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
)

func (a *app) restoreCommand() *cobra.Command {
	t := &transfer{app: a}
	var check bool
	command := t.addFlags(&cobra.Command{
		Use:   "restore [FILE]",
		Short: "Write the keys of a dump to a database",
		Long: `Write the keys of a dump, from FILE or standard input, to the database. All of the
dump is checked before anything is written.

Keys that exist are left alone, and reported if they differ. After an interruption,
run the same command again.`,
		Example: `  tyke restore --url bolt:app.db backup.jsonl
  gunzip < backup.jsonl.gz | tyke restore --overwrite --match 'app:user:*'
  tyke restore --check backup.jsonl`,
		Args: takes(0, 1),
		RunE: a.runs(func(ctx context.Context, args []string) error {
			if len(args) == 0 && isTerminal(a.stdin) {
				return usage("name a dump, or send one to standard input")
			}
			return t.restore(ctx, append(args, "-")[0], check)
		}),
	}, "keys that exist")
	command.Flags().BoolVar(&check, "check", false, "only check the dump, which needs no database")
	return command
}

func (t *transfer) restore(ctx context.Context, path string, onlyCheck bool) error {
	url, err := t.databaseURL()
	if err != nil && !onlyCheck {
		return err
	}
	in, err := t.openInput(ctx, path)
	if err != nil {
		return err
	}
	defer in.Close()

	var first io.Reader = in
	var again io.ReaderAt = in.regular
	size := int64(-1)
	if in.regular != nil {
		first, size = in.regular, in.regular.Size()
	} else if !onlyCheck {
		spool, remove, err := newSpool()
		if err != nil {
			return err
		}
		defer remove()
		first, again = io.TeeReader(in, spool), spool
	}
	t.startProgress("checking", size, inBytes)
	checked := &meter{Reader: first, advance: t.advance}
	end, err := dump.Read(ctx, checked, func([]keyspace.Record) error { return nil })
	if t.endProgress(); err != nil {
		return fmt.Errorf("%s: %w; nothing was written", in.name, err)
	}
	if end.Problems > 0 {
		t.note("the dump lacks some data: tyke reported %s when it was made", count(end.Problems, "problem"))
	}
	if onlyCheck {
		t.summarize(false, end, "The dump is whole, with "+count(end.Keys, "key"))
		return nil
	}

	target, err := keyspace.Open(ctx, url)
	if err != nil {
		return err
	}
	t.startProgress("restoring", checked.bytes, inBytes)
	err = t.load(ctx, target, "Restored", func(ctx context.Context, emit func([]keyspace.Record) error) error {
		_, err := dump.Read(ctx, &meter{Reader: io.NewSectionReader(again, 0, checked.bytes), advance: t.advance}, func(batch []keyspace.Record) error {
			return emit(slices.DeleteFunc(batch, func(r keyspace.Record) bool { return !keyspace.Matches(t.pattern, r.Key) }))
		})
		if _, damaged := errors.AsType[*dump.LineError](err); damaged {
			return fmt.Errorf("%s has changed since it was checked: %w", in.name, err)
		}
		return err
	})
	return errors.Join(err, target.Close())
}

// A meter counts what is read.
type meter struct {
	io.Reader
	bytes   int64
	advance func(int)
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.bytes += int64(n)
	m.advance(n)
	return n, err
}
