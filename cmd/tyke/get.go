package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/dump"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/engine/hyperloglog"
)

// What a terminal shows of a key, unless --limit says otherwise.
const shownElements, shownBytes = 100, 4096

func (a *app) getCommand() *cobra.Command {
	var limit uint32
	command := &cobra.Command{
		Use:   "get KEY...",
		Short: "Show what keys hold",
		Long: `Show what keys hold. A terminal gets the first 100 elements of a collection, or
4,096 bytes of a string; a pipe, a file and --json get all.`,
		Example: `  tyke get app:views:home 'app:{member:1}'
  tyke get --json app:leaderboard | jq .value`,
		Args: takes(1, -1),
	}
	command.RunE = a.reads(func(ctx context.Context, space *keyspace.Space, args []string) error {
		v := view{app: a, elements: int64(limit)}
		if a.outOnTerminal && !a.json && !command.Flags().Changed("limit") {
			v.elements, v.bytes = shownElements, shownBytes
		}
		for _, arg := range args {
			key, err := unquote(arg)
			if err != nil {
				return err
			}
			if err := v.show(ctx, space, key); err != nil {
				return err
			}
		}
		return nil
	})
	command.Flags().Uint32VarP(&limit, "limit", "n", 0, "show at most `N` elements of a collection; 0 shows everything")
	return command
}

// A view prints keys.
type view struct {
	*app
	elements, bytes int64 // the most to show, if above 0
}

func (v *view) show(ctx context.Context, space *keyspace.Space, key string) error {
	infos, err := space.Describe(ctx, []string{key})
	if err != nil {
		return err
	}
	problems := v.problems
	var whole keyspace.Record // of a string
	var shown int64
	emit := func(records []keyspace.Record) error {
		for i := range records {
			switch r := &records[i]; {
			case r.Void:
				whole = keyspace.Record{}
				v.report(keyspace.Problem{Key: text.Exact(key), Reason: "could not be read to its end"})
			case r.Type == driver.StringType:
				whole.Items = append(whole.Items, r.Items...)
			case len(r.Items) > 0:
				v.showElements(&infos[0], r, shown)
				shown += int64(len(r.Items) / r.Width())
			}
		}
		return v.out.Flush()
	}
	if len(infos) > 0 {
		if err := v.read(ctx, space, infos[0], emit); err != nil {
			return err
		}
	}
	switch {
	case whole.Items != nil:
		v.showString(&infos[0], strings.Join(whole.Items, ""))
	case shown == 0 && v.problems == problems:
		v.report(keyspace.Problem{Key: text.Exact(key), Reason: "no such key"})
	case shown > 0 && v.json:
		fmt.Fprintln(v.out, "]}")
	case shown > 0 && shown == v.elements && shown < infos[0].Len:
		v.showRest(infos[0].Len - shown)
	}
	return v.out.Flush()
}

// rankedElements is the size up to which a whole sorted set is shown in order.
const rankedElements = 10_000

func (v *view) read(ctx context.Context, space *keyspace.Space, info keyspace.Info, emit func([]keyspace.Record) error) error {
	n := v.elements
	if n == 0 && info.Type == driver.SortedSetType && info.Len <= rankedElements {
		n = rankedElements
	}
	if n == 0 || info.Type == driver.StringType || info.Type == driver.AnyType || info.Unfinished() {
		return space.NewReader(v.report).Read(ctx, []keyspace.Info{info}, emit)
	}
	head, err := space.Head(ctx, info, n)
	if err != nil {
		return err
	}
	return emit([]keyspace.Record{head})
}

func (v *view) showHeading(info *keyspace.Info, what string) {
	if info.Deadline != 0 {
		what += ", expires in " + timeToLive(info)
	}
	fmt.Fprintf(v.out, "%s  (%s)\n", text.Quote(info.Key), what)
}

func (v *view) showRest(n int64) {
	fmt.Fprintf(v.out, "  … and %s more; --limit 0 shows all\n", humanize.Comma(n))
}

func (v *view) showString(info *keyspace.Info, value string) {
	var sketch hyperloglog.Sketch
	switch size := int64(len(value)); {
	case v.json:
		_, _ = v.out.Write(append(text.AppendJSON(append(appendInfo(nil, info), `,"value":`...), value), "}\n"...))
	case sketch.Merge(value):
		v.showHeading(info, "HyperLogLog")
		fmt.Fprintf(v.out, "  about %s\n", count(sketch.Count(), "distinct item"))
	case v.bytes > 0 && size > v.bytes:
		v.showHeading(info, "string, "+count(size, "byte"))
		fmt.Fprintf(v.out, "  %s\n", text.Quote(value[:v.bytes]))
		v.showRest(size - v.bytes)
	default:
		v.showHeading(info, "string, "+count(size, "byte"))
		fmt.Fprintf(v.out, "  %s\n", text.Quote(value))
	}
}

// showElements prints a piece of a collection, after so many elements of it.
func (v *view) showElements(info *keyspace.Info, r *keyspace.Record, shown int64) {
	if v.json {
		before := []byte{','}
		if shown == 0 {
			before = append(appendInfo(nil, info), `,"value":[`...)
		}
		_, _ = v.out.Write(dump.AppendElements(before, r))
		return
	}
	if shown == 0 {
		noun := [...]string{driver.HashType: "field", driver.SetType: "member", driver.ListType: "element", driver.SortedSetType: "member"}[r.Type]
		v.showHeading(info, info.TypeName+", "+count(info.Len, noun))
	}
	const widest = 40 // a longer name would push every value off the screen
	width := 0
	for i := 0; i < len(r.Items) && r.Width() == 2; i += 2 {
		if n := len([]rune(text.Quote(r.Items[i]))); n <= widest {
			width = max(width, n)
		}
	}
	for element := range slices.Chunk(r.Items, r.Width()) {
		if len(element) == 2 {
			fmt.Fprintf(v.out, "  %-*s  %s\n", width, text.Quote(element[0]), text.Quote(element[1]))
		} else {
			fmt.Fprintf(v.out, "  %s\n", text.Quote(element[0]))
		}
	}
}
