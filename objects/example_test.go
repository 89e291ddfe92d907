package objects_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/objects"
)

type Question struct {
	objects.Identity[int64]
	Title tyke.Value[string] `tyke:"t"`
	Score tyke.Number[int32] `tyke:",compact"`
	Asker tyke.Value[Member] // stored as the id, read back as a live Member
}

type Member struct {
	objects.Identity[string]
	Name  tyke.Value[string]
	Asked tyke.Set[Question]
}

var (
	app       = tyke.NewSchema("{app}") // one Cluster slot, so that a step can span tables
	Questions = objects.Define[int64, Question](app, "question")
	Members   = objects.Define[string, Member](app, "member")
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open() (context.Context, *tyke.DB) {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:", tyke.EnforceSlots())
	check(err)
	return ctx, db
}

func Example() {
	ctx, db := open()
	defer db.Close()

	ada := Members.At("ada")
	q, err := Questions.Create(func(q Question) tyke.Op {
		return tyke.Atomic(q.Title.Set("How?"), q.Asker.Set(ada), ada.Asked.Add(q))
	}).Do(ctx, db)
	check(err)

	score, err := Questions.At(q.ID()).Score.Incr(1).Do(ctx, db)
	check(err)

	var title string
	var asker Member
	check(tyke.Atomic(q.Title.Get().Into(&title), q.Asker.Get().Into(&asker)).Do(ctx, db))
	fmt.Println(q.ID(), title, score, asker == ada) // 1 How? 1 true
	// Output: 1 How? 1 true
}

func ExampleTable_Scan() {
	ctx, db := open()
	defer db.Close()
	check(tyke.Atomic(Questions.Insert(10, nil), Questions.Create(nil), Questions.At(10).Score.Set(5)).Do(ctx, db))

	var all []Question
	for q, err := range Questions.Scan(ctx, db) {
		check(err)
		all = append(all, q)
	}
	scores, err := tyke.Each(all, func(q Question) tyke.Query[int32] { return q.Score.Get() }).Do(ctx, db)
	fmt.Println(scores, err)
	// Output: [0 5] <nil>
}

func ExampleDefinePer() {
	ctx, db := open()
	defer db.Close()
	app := tyke.NewSchema("app")

	members := objects.Define[string, Member](app, "member", objects.Partitions(16), objects.SlidingTTL(24*time.Hour))
	questionsOf := objects.DefinePer[string, int64, Question](app, "question:<site>")

	q, err := questionsOf("cooking").Create(func(q Question) tyke.Op { return q.Asker.Set(members.At("ada")) }).Do(ctx, db)
	check(err)
	fmt.Println(q.Key())
	fmt.Println(questionsOf("chess").Len().Do(ctx, db))
	// Output:
	// app:{question:cooking}:1
	// 0 <nil>
}
