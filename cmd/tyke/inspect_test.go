package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func sortedLines(s string) string { return strings.Join(slices.Sorted(strings.Lines(s)), "") }

func TestKeys(t *testing.T) {
	eachBackend(t, func(t *testing.T, p place) {
		p.put(t, data{"user:1": of("hash", "a", "b").until(inAnHour), "user:2": of("string", "abc"), "user?": of("set", "x"), "\xff\n": of("list", "x")})
		sh := shell{env: map[string]string{"TYKE_URL": p.url}}
		keys := func(args ...string) string {
			return sortedLines(strings.ReplaceAll(sh.run(t, exitOK, append([]string{"keys"}, args...)...).stdout, p.prefix, ""))
		}
		equal(t, keys(p.all()), `"\xff\n"`+"\nuser:1\nuser:2\nuser?\n")
		equal(t, keys(p.prefix+"user?"), "user?\n")
		equal(t, keys(p.prefix+"*s*:2"), "user:2\n")
		equal(t, keys(strconv.Quote(p.prefix+"\xff*")), `"\xff\n"`+"\n")
		equal(t, keys(p.prefix+"none*"), "")
		equal(t, strings.Count(keys(p.all(), "--limit", "3"), "\n"), 3)
		equal(t, keys(p.prefix+"user:2", "--json"), `{"key":"user:2"}`+"\n")
		equal(t, keys(p.prefix+"user:*", "--json", "-l"),
			`{"key":"user:1","type":"hash","length":1,"expires":`+strconv.FormatInt(inAnHour, 10)+"}\n"+`{"key":"user:2","type":"string","length":3}`+"\n")
		if long := keys(p.prefix+"user:*", "-l"); !regexp.MustCompile(`^TYPE.*KEY\nhash +1 +[\dhm]+s  user:1\nstring +3 +-  user:2\n$`).MatchString(long) {
			t.Errorf("got:\n%s", long)
		}
	})
}

func TestGet(t *testing.T) {
	eachBackend(t, func(t *testing.T, p place) {
		p.put(t, data{
			"s": of("string", "héllo"), "e": of("string", ""), "\xff": of("string", "\x00\xfe"),
			"h": of("hash", "name", "Ada", "id", "1"), "z": of("zset", "b", "0.1", "a", "inf"), "l": of("list", "b", "a", "b"),
			"ranks": numbered("zset", 5000), "members": numbered("set", 5000),
		})
		get := func(code int, args ...string) output {
			for i, arg := range args {
				if arg[0] != '-' {
					args[i] = strconv.Quote(p.prefix + arg)
				}
			}
			out := cli(t, code, append([]string{"get", "-u", p.url}, args...)...)
			return output{strings.ReplaceAll(out.stdout, p.prefix, ""), strings.ReplaceAll(out.stderr, p.prefix, "")}
		}
		equal(t, get(exitProblems, "s", "e", "\xff", "missing", "h", "z", "l"), output{`s  (string, 6 bytes)
  héllo
e  (string, 0 bytes)
  ""
"\xff"  (string, 2 bytes)
  "\x00\xfe"
h  (hash, 2 fields)
  id    1
  name  Ada
z  (zset, 2 members)
  b  0.1
  a  inf
l  (list, 3 elements)
  b
  a
  b
`, "tyke: missing: no such key\n"})
		equal(t, get(exitOK, "ranks", "-n2").stdout, "ranks  (zset, 5,000 members)\n  e0  0\n  e1  1\n  … and 4,998 more; --limit 0 shows all\n")
		equal(t, get(exitOK, "--json", "s", "h").stdout,
			`{"key":"s","type":"string","length":6,"value":"héllo"}`+"\n"+`{"key":"h","type":"hash","length":2,"value":[["id","1"],["name","Ada"]]}`+"\n")
		for limit, want := range map[string]int{"-n0": 5000, "-n300": 300} {
			got := decode[struct{ Value []string }](t, get(exitOK, "--json", "members", limit).stdout)
			equal(t, len(slices.Compact(slices.Sorted(slices.Values(got[0].Value)))), want)
		}
	})
}

func TestAudit(t *testing.T) {
	type Member struct {
		tyke.Composite
		Name    tyke.Value[string]
		Friends tyke.Set[int]
	}
	app := tyke.NewSchema("app")
	members := tyke.Key1[int, Member](app, "member:<id>")
	sessions := tyke.Key1[string, tyke.Value[string]](app, "session:<token>", tyke.TTL(time.Hour))
	tyke.Key[tyke.SortedSet[int]](app, "ranks")
	tyke.Key[tyke.Channel[int]](app, "news")
	described, err := json.Marshal(app)
	check(t, err)
	path := writeFile(t, string(described))

	eachBackend(t, func(t *testing.T, p place) {
		p.with(t, func(db *tyke.DB, _ driver.Driver) {
			check(t, tyke.Pipeline(members(1).Name.Set("Ada"), members(1).Friends.Add(2, 30), sessions("a").Set("12345")).Do(t.Context(), db))
		})
		args := []string{"audit", "-u", p.url, "--prefix", p.prefix}
		out := shell{stdin: strings.NewReader(string(described))}.run(t, exitOK, append(args, "-")...).stdout
		if !regexp.MustCompile(`(?s)member:<id>} +2 .*session:<token> +1 .*ranks +0 .*\(undeclared\) +0 .*\(total\) +3 `).MatchString(out) || strings.Contains(out, "news") {
			t.Errorf("got:\n%s", out)
		}

		p.put(t, data{"app:session:b": of("string", ""), "app:ranks": of("list", "x"), "stray": numbered("zset", 10), "app:session:c:d": of("string", "")})
		contains(t, cli(t, exitProblems, append(args, path, "--examples=1")...).stdout,
			"missing TTL: 1 key\n  "+p.prefix+"app:session:b: never expires", "undeclared: 2 keys", "… and 1 more",
			"wrong type: 1 key\n  "+p.prefix+"app:ranks: a list, but app:ranks declares a zset")
		type usage struct {
			Pattern     string
			Keys, Bytes int
			WrongType   int `json:"wrong_type"`
			MissingTTL  int `json:"missing_ttl"`
		}
		report := decode[struct {
			Declarations [3]usage
			Undeclared   usage
		}](t, cli(t, exitProblems, append(args, path, "--json")...).stdout)[0]
		n := len(p.prefix)
		equal(t, report.Declarations, [3]usage{
			{"app:{member:<id>}", 2, 2*n + len("app:{member:1}NameAda"+"app:{member:1}:Friends230"), 0, 0},
			{"app:session:<token>", 2, 2*n + len("app:session:a12345"+"app:session:b"), 0, 1},
			{"app:ranks", 1, n + len("app:ranksx"), 1, 0},
		})
		equal(t, report.Undeclared, usage{Keys: 2, Bytes: 2*n + len("stray"+"app:session:c:d") + 10*(2+8)})
		contains(t, cli(t, exitUsage, append(args, path, "--instance", "cache")...).stderr, `no instance "cache"`)
		contains(t, cli(t, exitFailure, append(args, writeFile(t, "{\n]"))...).stderr, "file: line 2")
	})
}

const hostile = "a\x1b[2J\x9b\u009b\u202e\r\x7f\a"

func harmless(t *testing.T, out output) {
	t.Helper()
	both := out.stdout + out.stderr
	if !strings.Contains(both, "[2J") || strings.ToValidUTF8(both, "") != both || strings.ContainsFunc(both, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("want the stored text, escaped, in %q", both)
	}
}

func TestStoredTextIsNoControlCode(t *testing.T) {
	p, valid := newPlace(t, testbackend.Bolt), strings.ToValidUTF8(hostile, "")
	p.put(t, data{hostile: of("hash", hostile, hostile), valid: of("string", valid)})
	other := p.beside(t)
	other.put(t, data{valid: of("string", "")})
	schema := writeFile(t, `{"format":1,"declarations":[]}`)
	for _, format := range []string{"--json=false", "--json"} {
		for _, args := range [][]string{{"keys"}, {"keys", "-l"}, {"get", p.prefix + hostile, p.prefix + valid}, {"dump"}} {
			harmless(t, cli(t, exitOK, append(args, "-u", p.url, format)...))
		}
		harmless(t, cli(t, exitProblems, "audit", schema, "-u", p.url, format))
		harmless(t, cli(t, exitProblems, "copy", p.url, other.url, format))
		harmless(t, cli(t, exitFailure, "restore", "--check", valid, format))
	}
}

func TestNoPasswordIsPrinted(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{Password: "right"})
	wrong := "redis://:hunter2@" + server.Addr
	postgres := strings.Replace(testserver.SharedPostgres(t).URL(), "tyke@", "nobody:hunter2@", 1)
	for _, c := range []struct {
		code int
		args []string
	}{
		{exitOK, []string{"--help"}},
		{exitOK, []string{"copy", "--help"}},
		{exitFailure, []string{"keys"}},
		{exitFailure, []string{"keys", "-u", postgres}},
		{exitFailure, []string{"keys", "-u", "redis://:hunter2/@" + server.Addr}},
		{exitFailure, []string{"keys", "-u", "rdis://:hunter2@" + server.Addr}},
		{exitFailure, []string{"copy", server.URL(), wrong}},
		{exitUsage, []string{wrong, "keys"}},
		{exitUsage, []string{"rdis://:hunter2@" + server.Addr, "keys"}},
		{exitUsage, []string{"jobs", wrong}},
		{exitUsage, []string{"restore", wrong}},
		{exitUsage, []string{"keys", "--limit", wrong}},
		{exitUsage, []string{"keys", "--uri=" + wrong}},
		{exitUsage, []string{"keys", "-U" + wrong}},
	} {
		out := shell{env: map[string]string{"TYKE_URL": wrong, "TYKE_TARGET_URL": wrong}}.run(t, c.code, c.args...)
		if strings.Contains(out.stdout+out.stderr, "hunter2") {
			t.Errorf("%q printed %q", c.args, out)
		}
	}
	cli(t, exitOK, "keys", "-u", server.URL())
}

func TestReadingCreatesNoDatabase(t *testing.T) {
	for _, b := range lasting() {
		url, dir := b.URL(t), filepath.Join(t.TempDir(), "missing")
		if b.Name == "bolt" || b.Name == "lmdb" {
			url = b.Name + ":" + filepath.Join(dir, "db")
		} else if b.Name != "postgres" {
			continue
		}
		for _, args := range [][]string{{"keys"}, {"get", "a"}, {"dump"}, {"audit", "-"}, {"jobs", "pause", "{q}"}, {"copy", "bolt:" + dir}} {
			contains(t, cli(t, exitFailure, append(args, "-u", url)...).stderr, "there is no such database")
		}
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s: created: %v", b.Name, err)
		}
	}
}

func TestMistakesInTheCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"keys":                        "name a database with --url or in TYKE_URL",
		"kyes":                        "Did you mean this? keys",
		"keys a b":                    "want: tyke keys [PATTERN]",
		"keys --nothing":              "See 'tyke keys --help'",
		"get -u mem: \"open":          "no Go string literal",
		"copy mem:":                   "name a source and a target",
		"copy mem: mem: -u mem:":      "the source is given twice",
		"jobs nothing":                "unknown command",
		"jobs counts -u mem: {a":      "cannot name a queue",
		"jobs retry -u mem: {q}":      "either the IDs of jobs or --all",
		"jobs list -u mem: {q} alive": "is no state",
		"keys --json":                 `{"error":"name a database`,
	} {
		contains(t, cli(t, exitUsage, strings.Fields(line)...).stderr, want)
	}
	sh := shell{env: map[string]string{"TYKE_URL": "mem:"}}
	contains(t, sh.run(t, exitUsage, "restore", "--url", "").stderr, "empty")
	contains(t, sh.run(t, exitUsage, "copy", "", "mem://").stderr, "empty")
	contains(t, cli(t, exitOK).stdout, "Exit codes", "restore")
}
