package patterns

import (
	"github.com/tyke-kv/tyke"
	. "github.com/tyke-kv/tyke/cmd/tykevet/analyzer/testdata/keys"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/objects"
)

type text = tyke.Value[string]

const user = "user:<id>"

func id(u *User) *int { return &u.ID }

func wrong(s *tyke.Schema, hash func(string) int, option tyke.KeyOption) {
	tyke.Key[text](s, user)                                     // want "tyke.Key takes 0, and this pattern has 1; write one <name>"
	tyke.Key1[int, text](s, "user:{id}")                        // want "tyke.Key1 takes 1, and this pattern has 0"
	tyke.Key1[int, text](s, user+":<b>", tyke.TTL(1))           // want "takes 1, and this pattern has 2"
	tyke.Key2[int, int, text](s, user)                          // want "takes 2, and this pattern has 1"
	tyke.Key3[int, int, int, text](s, user, option)             // want "takes 3, and this pattern has 1"
	tyke.Key[text](s, user, option)                             // want "takes 0"
	tyke.Key1[int, text](s, user, tyke.Partitioned(2, hash))    // want "Key1 with Partitioned takes 2, and this pattern has 1"
	tyke.Key[text](s, "a:<p>", tyke.Partitioned(2, hash))       // want "only a family"
	tyke.Key2[int, int, text](s, "<a><b>")                      // want "malformed pattern: placeholders need a separator"
	tyke.Key1[int, text](s, "user:<user-id>")                   // want "malformed pattern"
	tyke.NewSchema("app:<tenant>")                              // want "a prefix takes no placeholder"
	tyke.NewSchema("{app")                                      // want "braces must come in pairs"
	tyke.Prefix("<env>")                                        // want "a prefix takes no placeholder"
	documents.Define(s, user, id)                               // want "needs DefinePer"
	documents.DefineMap[int](s, user, "id")                     // want "needs DefineMapPer"
	documents.DefinePer[int](s, "users", id)                    // want "write one for the tenant"
	documents.DefineMapPer[int, int](s, "users", "id")          // want "write one for the tenant"
	objects.Define[int64, Question](s, user)                    // want "needs DefinePer"
	objects.DefinePer[int, int64, Question](s, "q:<site>:<id>") // want "takes 1, and this pattern has 2"
}

func pair() (*tyke.Schema, string) { return App, user }

func fine(name string, hash func(string) int, options []tyke.KeyOption) {
	s := tyke.NewSchema("{app}:")
	tyke.Key[text](s, "motto")
	tyke.Key1[int, text](s, user)
	tyke.Key1[string, text](s, "<path...>")
	tyke.Key2[int, int, text](s, "cart:{<user>}:<shop>")
	tyke.Key1[int, text](s, name)
	tyke.Key1[int, text](pair())
	tyke.Key1[int, text](s, "{u:<partition>}:<id>", tyke.Partitioned(2, hash), tyke.TTL(1))
	tyke.Key1[int, text](s, "{u:<partition>}:<id>", options...)
	tyke.Key1[int, text](s, "{u:<partition>}:<id>", options[0])
	tyke.Key1[int, text](s, user, options...)
	documents.Define(s, "users", id, documents.Partitions[User](2))
	documents.DefinePer[int](s, "users:<team>", id)
	objects.Define[int64, Question](s, "q", objects.Partitions(2))
	objects.DefinePer[int, int64, Question](s, "q:<site>")
}
