package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/dump"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/internal/existing"
	"github.com/tyke-kv/tyke/store"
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

func (a *app) dumpCommand() *cobra.Command {
	t := &transfer{app: a}
	return t.addFlags(&cobra.Command{
		Use:   "dump [FILE]",
		Short: "Write keys to a file, as JSON Lines",
		Long: `Write keys, with their expiry, to FILE or to standard output. FILE appears only
once it is whole. What cannot be carried over, such as a stream, is reported.

` + noSnapshot,
		Example: `  tyke dump backup.jsonl
  tyke dump --match 'app:*' | gzip > backup.jsonl.gz`,
		Args: takes(0, 1),
		RunE: a.reads(func(ctx context.Context, space *keyspace.Space, args []string) error {
			return t.dump(ctx, space, append(args, "-")[0])
		}),
	}, "FILE if it is an older dump")
}

func (t *transfer) dump(ctx context.Context, space *keyspace.Space, path string) (err error) {
	if path == "/dev/stdout" {
		path = "-"
	}
	var end dump.End
	write := func(out io.Writer) error {
		w := dump.NewWriter(out)
		if err := t.export(space).Ahead()(ctx, w.Write); err != nil {
			return err
		}
		end, err = w.End(t.problems)
		return err
	}
	if path != "-" || !t.outOnTerminal {
		t.startProgress("dumping", -1, inBytes)
	}
	if path == "-" {
		err = cmp.Or(write(t.out), t.out.Flush())
	} else {
		err = writeDumpFile(path, t.overwrite, write)
	}
	if t.endProgress(); err == nil {
		t.summarize(path == "-", end, "Dumped "+count(end.Keys, "key"))
	}
	return err
}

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

func (a *app) copyCommand() *cobra.Command {
	t := &transfer{app: a}
	return t.addFlags(&cobra.Command{
		Use:   "copy [[SOURCE] TARGET]",
		Short: "Copy keys from one database to another",
		Long: `Copy keys, with their expiry, between any two databases. SOURCE is by default the
URL in --url or ` + urlVariable + `, and TARGET the one in ` + targetVariable + `.

Keys that exist in the target are left alone, and reported if they differ. After
an interruption, run the same command again.

` + noSnapshot,
		Example: `  tyke copy bolt:app.db redis://localhost:6379
  TYKE_URL=redis://:secret@old TYKE_TARGET_URL=postgres://app:secret@new/app tyke copy`,
		Args: cobra.MaximumNArgs(2),
		RunE: a.runs(func(ctx context.Context, args []string) error {
			if slices.Contains(args, "") {
				return usage("a URL is empty")
			}
			if len(args) == 2 {
				if a.url != "" {
					return usage("the source is given twice, as an argument and with --url")
				}
				a.url, args = args[0], args[1:]
			}
			from, err := a.databaseURL()
			to := append(args, a.getenv(targetVariable))[0]
			if err != nil || to == "" {
				return usage("name a source and a target, as arguments or in %s and %s", urlVariable, targetVariable)
			}
			return t.copy(ctx, from, to)
		}),
	}, "keys that exist in the target")
}

var errSameDatabase = errors.New("the source and the target are the same database")

func (t *transfer) copy(ctx context.Context, from, to string) (err error) {
	if from == to {
		return errSameDatabase
	}
	source, err := keyspace.Open(existing.Only(ctx), from)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	defer source.Close()
	target, err := keyspace.Open(ctx, to)
	if errors.Is(err, store.ErrInUse) {
		return fmt.Errorf("target: %w, or is also the source", err)
	} else if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	if t.overwrite { // which would undo what others write meanwhile
		if same, err := target.Feeds(ctx, source, t.pattern); err != nil {
			return fmt.Errorf("testing that the target is not the source: %w", err)
		} else if same {
			return errSameDatabase
		}
	}
	t.startProgress("copying", -1, inBytes)
	return t.load(ctx, target, "Copied", t.export(source))
}
