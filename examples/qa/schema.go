package main

import (
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/jobs"
)

const loginLifetime = 7 * 24 * time.Hour

// The braces keep all keys on one Cluster slot, so any of them can change together.
var app = tyke.NewSchema("{qa}")

var (
	members  = tyke.Key1[Name, Member](app, "member:<name>")
	logins   = tyke.Key1[string, tyke.Value[Name]](app, "login:<digest>", tyke.TTL(loginLifetime))
	attempts = tyke.Key1[string, tyke.Number[int]](app, "attempts:<address>", tyke.TTL(time.Minute))
	voters   = tyke.Key1[PostID, tyke.Set[Name]](app, "voters:<post>")
	karma    = tyke.Key[tyke.SortedSet[Name]](app, "karma")
	visitors = tyke.Key1[string, tyke.HyperLogLog[string]](app, "visitors:<day>", tyke.TTL(48*time.Hour))

	posts = documents.Define(app, "posts", func(p *Post) *PostID { return &p.ID },
		documents.Created(func(p *Post) *time.Time { return &p.Created }),
		questions, byTag, byRank)
	questions = documents.Ordered("questions", func(p Post) PostID { return p.ID }).Where(func(p Post) bool { return p.Parent == 0 })
	byTag     = documents.OrderedEach("tag", func(p Post) []string { return p.Tags })
	byRank    = documents.Ordered("rank", func(p Post) rank { return rank{p.Parent, -p.Votes} }).Where(func(p Post) bool { return p.Parent != 0 })

	notices     = tyke.Key[jobs.Queue[notifier]](app, "notices")
	notifyAsker = jobs.DefineAction(notices, "answered", notifier.answered)
)

// A Name identifies a member. It is in lower case.
type Name string

// A Member is a handle: each of its fields is read and written on its own.
type Member struct {
	tyke.Composite
	Password tyke.Value[Password]
	Inbox    tyke.List[Notice] // newest first
	Unread   tyke.Number[int]
}

// A Password is what PBKDF2 with SHA-256 has made of one.
type Password struct {
	Rounds int
	Salt   string
	Hash   []byte
}

// A Notice tells of an answer.
type Notice struct {
	From     Name
	Question PostID
	Title    string
}

// A PostID identifies a question or an answer.
type PostID int64

// A Post is plain data: a question, or an answer to one.
type Post struct {
	ID      PostID
	Parent  PostID // the question that it answers, or 0
	Author  Name
	Body    string
	Votes   int
	Created time.Time

	// Only a question has these.
	Title   string
	Tags    []string
	Answers int
}

// A rank sorts a question's answers, the best first.
type rank struct {
	Parent     PostID
	MinusVotes int
}
