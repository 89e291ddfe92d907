package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/internal/existing"
	"github.com/tyke-kv/tyke/store"
)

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
