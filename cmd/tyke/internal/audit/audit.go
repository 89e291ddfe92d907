// Package audit compares stored keys with the description of their schema.
package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/description"
	"github.com/tyke-kv/tyke/internal/driver"
)

// Options say which keys are judged, and how.
type Options struct {
	Prefix    string   // the DB's; keys without it are ignored
	Instances []string // whose declarations count; all, if there is none
	Examples  int      // the most keys that are kept of each kind of finding
	Progress  func(keys int)
}

// A Report is the result of an audit.
type Report struct {
	Declarations []*Declared `json:"declarations"`
	Undeclared   Usage       `json:"undeclared"`
	Findings     []*Finding  `json:"findings"`
}

// Usage is the amount of data in some keys. Bytes counts their names and their
// content, and nothing that a backend adds.
type Usage struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
}

// Declared is the keys of one declaration.
type Declared struct {
	Pattern  text.Exact `json:"pattern"`
	Instance text.Exact `json:"instance,omitempty"`
	Usage
	WrongType  int64 `json:"wrong_type"`
	MissingTTL int64 `json:"missing_ttl"`
}

// A Finding is the keys that are wrong in one way.
type Finding struct {
	Kind     string             `json:"kind"`
	Keys     int64              `json:"keys"`
	Examples []keyspace.Problem `json:"examples"`
}

type auditor struct {
	Report
	Options
	finder   *description.Finder
	declared map[*description.Declaration]*Declared
}

// Run reads every key, with the content of its collections.
func Run(ctx context.Context, space *keyspace.Space, schema *description.Description, options Options) (*Report, error) {
	a := &auditor{Options: options, finder: schema.Finder(options.Instances...), declared: map[*description.Declaration]*Declared{}}
	a.Declarations, a.Findings = []*Declared{}, []*Finding{}
	for i := range schema.Declarations {
		d := &schema.Declarations[i]
		stores := slices.ContainsFunc(d.Parts, func(p description.Part) bool { return p.Shape != description.Channel })
		if stores && (len(a.Instances) == 0 || slices.Contains(a.Instances, d.Instance)) {
			a.Declarations = append(a.Declarations, a.row(d))
		}
	}
	if a.Prefix != "" {
		a.Prefix = strings.TrimSuffix(a.Prefix, ":") + ":"
	}
	reader := space.NewReader(func(p keyspace.Problem) { a.find("unmeasured", string(p.Key), "%s", p.Reason) })
	err := space.Infos(a.Prefix+"*").Ahead()(ctx, func(infos []keyspace.Info) error {
		var collections []keyspace.Info
		usages := map[string]*Usage{}
		for _, info := range infos {
			if !strings.HasPrefix(info.Key, a.Prefix) { // which may have a *
				continue
			}
			usage := a.judge(&info)
			usage.Keys, usage.Bytes = usage.Keys+1, usage.Bytes+int64(len(info.Key))
			if info.Type == driver.StringType {
				usage.Bytes += info.Len
			} else if info.Type != driver.AnyType && !info.Unfinished() {
				collections, usages[info.Key] = append(collections, info), usage
			}
		}
		defer a.Progress(len(infos))
		return reader.Read(ctx, collections, func(records []keyspace.Record) error {
			for i := range records {
				usages[records[i].Key].Bytes += records[i].Bytes()
			}
			return nil
		})
	})
	slices.SortFunc(a.Findings, func(a, b *Finding) int { return strings.Compare(a.Kind, b.Kind) })
	return &a.Report, err
}

func (a *auditor) row(d *description.Declaration) *Declared {
	if a.declared[d] == nil {
		a.declared[d] = &Declared{Pattern: text.Exact(d.Pattern), Instance: text.Exact(d.Instance)}
	}
	return a.declared[d]
}

// judge notes what is wrong with a key, and returns where it counts.
func (a *auditor) judge(info *keyspace.Info) *Usage {
	if info.Unfinished() {
		a.find("unfinished", info.Key, "a restore or a copy has written only a part of it")
	}
	d, part := a.finder.Find(info.Key[len(a.Prefix):])
	if d == nil {
		a.find("undeclared", info.Key, "a %s that fits no declaration", info.TypeName)
		return &a.Undeclared
	}
	row := a.row(d)
	if info.TypeName != part.Type {
		row.WrongType++
		a.find("wrong_type", info.Key, "a %s, but %s declares a %s", info.TypeName, d.Pattern, part.Type)
	}
	if info.Deadline == 0 && d.TTL != "" && part.Shape != description.Load {
		row.MissingTTL++
		a.find("missing_ttl", info.Key, "never expires, but %s declares a TTL of %s", d.Pattern, d.TTL)
	}
	return &row.Usage
}

func (a *auditor) find(kind, key, format string, args ...any) {
	i := slices.IndexFunc(a.Findings, func(f *Finding) bool { return f.Kind == kind })
	if i < 0 {
		i, a.Findings = len(a.Findings), append(a.Findings, &Finding{Kind: kind, Examples: []keyspace.Problem{}})
	}
	f := a.Findings[i]
	if f.Keys++; len(f.Examples) < a.Examples {
		f.Examples = append(f.Examples, keyspace.Problem{Key: text.Exact(key), Reason: fmt.Sprintf(format, args...)})
	}
}
