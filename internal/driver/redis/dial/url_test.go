package dial

import (
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

func TestParse(t *testing.T) {
	ada := credentials{"ada", "p@ss/#"}
	for raw, want := range map[string]target{
		"redis://":                     {addrs: []string{"localhost:6379"}},
		"VALKEY://a/":                  {addrs: []string{"a:6379"}},
		"redis://[::1]/3":              {addrs: []string{"[::1]:6379"}, db: 3},
		"redis://[fe80::1%25eth0]:1":   {addrs: []string{"[fe80::1%eth0]:1"}},
		"redis://a:1?addr=b:2&addr=c":  {addrs: []string{"a:1", "b:2", "c:6379"}},
		"redis://ada:p%40ss%2F%23@a":   {addrs: []string{"a:6379"}, user: ada, sentinelUser: ada},
		"unix:///run/r@1.sock?db=2":    {addrs: []string{"/run/r@1.sock"}, unix: true, db: 2},
		"redis://a?master_set=m":       {addrs: []string{"a:26379"}, masterSet: "m"},
		"redis://a?cluster=false":      {addrs: []string{"a:6379"}, standalone: true},
		"redis://a?timeout=1m":         {addrs: []string{"a:6379"}, timeout: time.Minute},
		"redis://a?protocol=2":         {addrs: []string{"a:6379"}, resp2: true},
		"redis://a?client_name=worker": {addrs: []string{"a:6379"}, clientName: "worker"},
		"redis://ada:p%40ss%2F%23@a?master_set=m&sentinel_password=": {addrs: []string{"a:26379"}, masterSet: "m", user: ada},
	} {
		if want.timeout == 0 {
			want.timeout = 10 * time.Second
		}
		if got, err := parse(raw); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("parse(%q) = %+v, %v; want %+v", raw, got, err, want)
		}
	}
}

func TestBadURL(t *testing.T) {
	for raw, want := range map[string]string{
		"http://a":                            "scheme",
		"redis:a":                             "want redis://",
		"redis://a?timout=1s":                 `unknown parameter "timout"`,
		"redis://a?timeout=1":                 "timeout must be a duration",
		"redis://a?timeout=-1s":               "timeout must be a duration",
		"redis://a?db=1&db=2":                 "db is given twice",
		"redis://a/1?db=2":                    "db is given twice",
		"redis://a/-1":                        "database number",
		"redis://a/1/2":                       "database number",
		"redis://a?db=%zz":                    "percent-encode",
		"redis://a:70000":                     "port",
		"redis://a,b":                         "addr parameter",
		"redis://a?addr=":                     "addr is empty",
		"redis://a?addr=b/1":                  "one host",
		"redis://a?protocol=4":                "2 or 3",
		"redis://a?cluster=true":              "only be false",
		"redis://a?cluster=false&addr=b":      "does not go with addr",
		"redis://a?client_name=a+b":           "without spaces",
		"redis://a?master_set=":               "is empty",
		"redis://a?sentinel_username=u":       "needs master_set",
		"redis://a?tls_ca=ca.pem":             "needs the scheme rediss",
		"rediss://a?tls_ca=absent.pem":        "absent.pem",
		"rediss://a?tls_ca=url.go":            "no PEM certificate",
		"rediss://a?tls_cert=url.go":          "cannot be loaded",
		"rediss://a?tls_key=k.pem":            "needs tls_cert",
		"rediss://a?skip_verify=perhaps":      "true or false",
		"unix://":                             "want unix:///",
		"unix://run/redis.sock":               "want unix:///",
		"unix:///run/redis.sock?addr=b":       "unix socket",
		"redis://u:hunter2@a:port":            "want redis://",
		"redis://u:hunter2%@a":                "percent-encode",
		"redis://u:hunter2/x@a":               "percent-encode",
		"redis://u:12/hunter2@a":              "percent-encode",
		"redis://u:12?hunter2@a":              "percent-encode",
		"redis://u:12#hunter2@a":              "percent-encode",
		"redis://u:/hunter2@a":                "percent-encode",
		"unix://u:x@/hunter2@/r?nonsense":     "unknown parameter",
		"redis://a?password=hunter2":          `unknown parameter "password"`,
		"redis://?sentinel_password=&hunter2": "unknown parameter",
	} {
		_, err := Open(t.Context(), raw)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || errors.Is(err, driver.ErrUnavailable) {
			t.Errorf("Open(%q): %v; want a complaint about %q, without the password", raw, err, want)
		}
	}
}

// However a password is mangled, it neither shows in an error nor becomes part
// of an address, which errors do show.
func FuzzPasswordStaysSecret(f *testing.F) {
	for _, s := range []string{"", "/", "?", "#", "@", "%", "1/", "1?addr=", "@/", "@h?", "[", " "} {
		f.Add(s, s)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		password := before + "hunter2" + after
		got, err := parse("redis://u:" + password + "@host")
		if err != nil && strings.Contains(err.Error(), "hunter2") || err == nil && got.addrs[0] != "host:6379" {
			t.Errorf("password %q: %+v, %v", password, got, err)
		}
		got, err = parse("redis://" + url.UserPassword("u", password).String() + "@host")
		if err != nil || got.user.password != password {
			t.Errorf("escaped password %q: %+v, %v", password, got, err)
		}
	})
}
