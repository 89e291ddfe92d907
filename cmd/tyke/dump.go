package main

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/dump"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
)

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
