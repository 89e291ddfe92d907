package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/audit"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/description"
	"github.com/tyke-kv/tyke/internal/description/parse"
)

func (a *app) auditCommand() *cobra.Command {
	options := audit.Options{Progress: a.advance}
	command := &cobra.Command{
		Use:   "audit DESCRIPTION",
		Short: "Compare the stored keys with a schema",
		Long: `Count the keys and bytes of each declaration, and find keys that are undeclared,
have the wrong type or lack a declared TTL. It reads every collection.

DESCRIPTION is a file with the JSON that json.Marshal makes of a *tyke.Schema,
or - for standard input.`,
		Example: `  tyke audit testdata/schema.json
  tyke audit --prefix staging --examples 1000 schema.json`,
		Args: takes(1, 1),
		RunE: a.reads(func(ctx context.Context, space *keyspace.Space, args []string) error {
			schema, err := a.readDescription(ctx, args[0])
			if err != nil {
				return err
			}
			for _, name := range options.Instances {
				if !slices.ContainsFunc(schema.Declarations, func(d description.Declaration) bool { return d.Instance == name }) {
					return usage("the description has no instance %q", name)
				}
			}
			a.startProgress("auditing", -1, inUnits("keys"))
			report, err := audit.Run(ctx, space, schema, options)
			if a.endProgress(); err != nil {
				return err
			}
			a.showAudit(report)
			return nil
		}),
	}
	command.Flags().StringVar(&options.Prefix, "prefix", "", "the `PREFIX` that the program gives to tyke.Open; other keys are ignored")
	command.Flags().StringArrayVar(&options.Instances, "instance", nil, "use only the declarations of the instance `NAME`, '' being the default one; repeatable")
	command.Flags().IntVar(&options.Examples, "examples", 10, "name at most `N` keys for each kind of finding")
	return command
}

func (a *app) readDescription(ctx context.Context, path string) (*description.Description, error) {
	in, err := a.openInput(ctx, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content, err := io.ReadAll(io.LimitReader(in, parse.MaxSize+1))
	if err != nil {
		return nil, err
	}
	schema, err := parse.Description(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.name, err)
	}
	return schema, nil
}

func (a *app) showAudit(report *audit.Report) {
	for _, f := range report.Findings {
		a.problems += f.Keys
		for i, example := range f.Examples {
			f.Examples[i].Reason = text.Line(example.Reason)
		}
	}
	slices.SortStableFunc(report.Declarations, func(a, b *audit.Declared) int { return cmp.Compare(b.Bytes, a.Bytes) })
	if a.json {
		writeJSON(a.out, report)
		return
	}
	rows := [][]any{{"DECLARATION", "KEYS", "BYTES", "WRONG TYPE", "MISSING TTL"}}
	var total audit.Usage
	add := func(name string, u audit.Usage, more ...any) {
		total.Keys, total.Bytes = total.Keys+u.Keys, total.Bytes+u.Bytes
		rows = append(rows, append([]any{name, humanize.Comma(u.Keys), humanize.IBytes(uint64(u.Bytes))}, more...))
	}
	for _, d := range report.Declarations {
		name := d.Pattern.String()
		if d.Instance != "" {
			name += " on " + d.Instance.String()
		}
		add(name, d.Usage, humanize.Comma(d.WrongType), humanize.Comma(d.MissingTTL))
	}
	add("(undeclared)", report.Undeclared)
	add("(total)", total)
	a.table(rows)
	for _, f := range report.Findings {
		fmt.Fprintf(a.out, "\n%s: %s\n", strings.NewReplacer("_ttl", " TTL", "_", " ").Replace(f.Kind), count(f.Keys, "key"))
		for _, example := range f.Examples {
			fmt.Fprintf(a.out, "  %v: %s\n", example.Key, example.Reason)
		}
		if rest := f.Keys - int64(len(f.Examples)); rest > 0 {
			fmt.Fprintf(a.out, "  … and %s more\n", humanize.Comma(rest))
		}
	}
}
