package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
)

func (a *app) keysCommand() *cobra.Command {
	var long bool
	var limit uint
	command := &cobra.Command{
		Use:   "keys [PATTERN]",
		Short: "List keys",
		Long: `List the keys that fit a pattern, in which * stands for any text, or all keys.
They come in no fixed order. A key that is not plain text is printed as a Go
string literal, and can be given in that form to any command.`,
		Example: `  tyke keys 'app:user:*'
  tyke keys -l --limit 20`,
		Args: takes(0, 1),
		RunE: a.reads(func(ctx context.Context, space *keyspace.Space, args []string) error {
			pattern, err := unquote(append(args, "*")[0])
			if err != nil {
				return err
			}
			return a.listKeys(ctx, space, pattern, long, limit)
		}),
	}
	command.Flags().BoolVarP(&long, "long", "l", false, "add each key's type, length and time to live")
	command.Flags().UintVarP(&limit, "limit", "n", 0, "stop after `N` keys")
	return command
}

var errEnough = errors.New("enough")

func (a *app) listKeys(ctx context.Context, space *keyspace.Space, pattern string, long bool, limit uint) error {
	const columns = "%-6s  %10s  %12s  %s\n"
	if long && !a.json {
		fmt.Fprintf(a.out, columns, "TYPE", "LENGTH", "TTL", "KEY")
	}
	if a.outInFile { // what a pipe gets may well end on the terminal
		a.startProgress("listing", -1, inUnits("keys"))
	}
	var listed uint
	var line []byte
	err := space.Keys(pattern).Ahead()(ctx, func(keys []string) error {
		if limit > 0 {
			keys = keys[:min(uint(len(keys)), limit-listed)]
		}
		slices.Sort(keys)
		a.advance(len(keys))
		if long {
			infos, err := space.Describe(ctx, keys)
			if err != nil {
				return err
			}
			for _, info := range infos {
				if a.json {
					line = append(appendInfo(line[:0], &info), "}\n"...)
				} else {
					line = fmt.Appendf(line[:0], columns, text.Quote(info.TypeName), lengthOf(&info), timeToLive(&info), text.Quote(info.Key))
				}
				_, _ = a.out.Write(line)
			}
		}
		for i := 0; i < len(keys) && !long; i++ {
			if a.json {
				line = append(text.AppendJSON(append(line[:0], `{"key":`...), keys[i]), '}')
			} else {
				line = append(line[:0], text.Quote(keys[i])...)
			}
			_, _ = a.out.Write(append(line, '\n'))
		}
		if listed += uint(len(keys)); listed == limit {
			return errEnough
		}
		return a.out.Flush()
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// appendInfo appends a JSON object, but for its closing brace.
func appendInfo(b []byte, info *keyspace.Info) []byte {
	b = text.AppendJSON(append(b, `{"key":`...), info.Key)
	b = text.AppendJSON(append(b, `,"type":`...), info.TypeName)
	if info.Type != driver.AnyType {
		b = strconv.AppendInt(append(b, `,"length":`...), info.Len, 10)
	}
	if info.Unfinished() {
		b = append(b, `,"unfinished":true`...)
	} else if info.Deadline != 0 {
		b = strconv.AppendInt(append(b, `,"expires":`...), info.Deadline, 10)
	}
	return b
}

func lengthOf(info *keyspace.Info) string {
	if info.Type == driver.AnyType {
		return "-"
	}
	return strconv.FormatInt(info.Len, 10)
}

func timeToLive(info *keyspace.Info) string {
	const day = 24 * 60 * 60
	switch seconds := (max(info.Deadline-time.Now().UnixMilli(), 1)-1)/1000 + 1; {
	case info.Deadline == 0:
		return "-"
	case info.Unfinished():
		return "unfinished"
	case seconds >= 3*day:
		return fmt.Sprintf("%dd%dh", seconds/day, seconds%day/3600)
	default:
		return (time.Duration(seconds) * time.Second).String()
	}
}
