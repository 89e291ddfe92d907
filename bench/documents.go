package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
	"github.com/tyke-kv/tyke/documents"
)

func init() {
	harness.Add("document-update-64", 2, documentUpdate)
	harness.Add("document-page-64", 1.0, documentPage)
}

// A profile's id is one more than the number that draws it.
type profile struct {
	ID    int    `redis:"id"`
	Name  string `redis:"name"`
	Email string `redis:"email"`
	City  string `redis:"city"`
	Karma int    `redis:"karma"`
}

var (
	profilesByEmail = documents.Unique("email", func(p profile) string { return p.Email })
	profilesByKarma = documents.Ordered("karma", func(p profile) int { return p.Karma })
	profiles        = documents.Define(schema, "profiles", func(p *profile) *int { return &p.ID }, profilesByEmail, profilesByKarma)
)

// The peers use Tyke's hashes, and indexes of their own: a sorted set of ids,
// scored by karma, and a key for each email.
const (
	profilePrefix = "{profiles}:"
	karmaByHand   = "karma"
	emailByHand   = "email:"
)

func newProfile(id, karma int) profile {
	return profile{ID: id, Name: "Ada Lovelace", Email: fmt.Sprintf("ada%d@example.org", id), City: "London", Karma: karma}
}

// storeProfiles leaves count profiles, whose karma is their id, in both kinds of index.
func (s server) storeProfiles(db *tyke.DB, count int) {
	all := tabulate(count, func(n int) profile { return newProfile(n+1, n+1) })
	s.flush()
	for batch := range slices.Chunk(all, 1000) {
		harness.Must(profiles.InsertMany(batch).Do(ctx, db))
	}
	each(s, count, func(p redis.Pipeliner, n int) *redis.IntCmd {
		p.Set(ctx, emailByHand+all[n].Email, all[n].ID, 0)
		return p.ZAdd(ctx, karmaByHand, redis.Z{Score: float64(all[n].Karma), Member: all[n].ID})
	})
}

// profileFrom decodes a reply to HGETALL.
func profileFrom(reply rueidis.RedisResult) (profile, error) {
	fields, err := reply.AsStrMap()
	id, idErr := strconv.Atoi(fields["id"])
	karma, karmaErr := strconv.Atoi(fields["karma"])
	return profile{ID: id, Name: fields["name"], Email: fields["email"], City: fields["city"], Karma: karma}, errors.Join(err, idErr, karmaErr)
}

// documentUpdate raises a profile's karma, which moves it in the ordered index.
// Its email stays, so the peers need not look at their unique index.
func documentUpdate(e *harness.Env) []harness.Contestant {
	s := nearRedis(e)
	db := s.tyke()
	load := harness.Load{Goroutines: 64, Reset: func() { s.storeProfiles(db, keyCount) }, Check: func(done harness.Done) error {
		want := draws(done, keyCount)
		for n := range want {
			want[n] += int64(n + 1)
		}
		stored := integers(each(s, keyCount, func(p redis.Pipeliner, n int) *redis.StringCmd { return p.HGet(ctx, key(profilePrefix, n+1), "karma") }))
		byHand, byTyke := make([]int64, keyCount), make([]int64, keyCount)
		for _, z := range harness.Must(s.admin.ZRangeWithScores(ctx, karmaByHand, 0, -1).Result()) {
			byHand[harness.Must(strconv.Atoi(z.Member.(string)))-1] = int64(z.Score)
		}
		if slices.Equal(byHand, want) { // it was a peer's round
			return same("karma", stored, want)
		}
		for p, err := range profiles.Scan(ctx, db, profilesByKarma.Any()) { // fails on an entry that is out of date
			if err != nil {
				return err
			}
			byTyke[p.ID-1] = int64(p.Karma)
		}
		return same("indexed karma", byTyke, want)
	}}
	return s.race(load, ways{
		multi: true,
		tyke: func(db *tyke.DB, n int) error {
			_, err := profiles.Update(harness.Draw(n, keyCount)+1, func(p *profile) error { p.Karma++; return nil }).Do(ctx, db)
			return err
		},
		goRedis: func(c redis.UniversalClient, n int) error { return raiseWithGoRedis(c, harness.Draw(n, keyCount)+1) },
		rueidis: func(c rueidis.Client, n int) error { return raiseWithRueidis(c, harness.Draw(n, keyCount)+1) },
	})
}

func raiseWithGoRedis(c redis.UniversalClient, id int) error {
	name := key(profilePrefix, id)
	for {
		err := c.Watch(ctx, func(tx *redis.Tx) error {
			var p profile
			if err := tx.HGetAll(ctx, name).Scan(&p); err != nil {
				return err
			}
			multi := tx.TxPipeline()
			multi.HSet(ctx, name, "karma", p.Karma+1)
			multi.ZAdd(ctx, karmaByHand, redis.Z{Score: float64(p.Karma + 1), Member: id})
			_, err := multi.Exec(ctx)
			return err
		}, name)
		if !errors.Is(err, redis.TxFailedErr) {
			return err
		}
	}
}

func raiseWithRueidis(client rueidis.Client, id int) error {
	name := key(profilePrefix, id)
	c, release := client.Dedicate()
	defer release()
	for {
		read := c.DoMulti(ctx, c.B().Watch().Key(name).Build(), c.B().Hgetall().Key(name).Build())
		p, err := profileFrom(read[1])
		if err := errors.Join(read[0].Error(), err); err != nil {
			return err
		}
		err = firstError(c.DoMulti(ctx,
			c.B().Multi().Build(),
			c.B().Hset().Key(name).FieldValue().FieldValue("karma", strconv.Itoa(p.Karma+1)).Build(),
			c.B().Zadd().Key(karmaByHand).ScoreMember().ScoreMember(float64(p.Karma+1), strconv.Itoa(id)).Build(),
			c.B().Exec().Build()))
		if !rueidis.IsRedisNil(err) {
			return err
		}
	}
}

// documentPage reads the 50 profiles from a random karma on.
func documentPage(e *harness.Env) []harness.Contestant {
	const count, size = 100_000, 50
	s := nearRedis(e)
	s.storeProfiles(s.tyke(), count)
	start := func(n int) int { return harness.Draw(n, count-size) + 1 }
	all := tabulate(count+1, func(id int) profile { return newProfile(id, id) })
	verify := func(n int, page []profile, err error) error {
		if err == nil && !slices.Equal(page, all[start(n):start(n)+size]) {
			err = fmt.Errorf("the page from %d is %v", start(n), page)
		}
		return err
	}
	return s.race(harness.Load{Goroutines: 64}, ways{
		multi: true, // explicit pipelines, too, go to the plain client
		tyke: func(db *tyke.DB, n int) error {
			page, err := profiles.Page(profilesByKarma.AtLeast(start(n)), "", size).Do(ctx, db)
			return verify(n, page.Items, err)
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			ids, err := c.ZRangeArgs(ctx, redis.ZRangeArgs{Key: karmaByHand, Start: start(n), Stop: "+inf", ByScore: true, Count: size}).Result()
			p := c.Pipeline()
			hashes := tabulate(len(ids), func(i int) *redis.MapStringStringCmd { return p.HGetAll(ctx, profilePrefix+ids[i]) })
			_, _ = p.Exec(ctx) // each reply holds its own error
			page := make([]profile, len(ids))
			for i := 0; i < len(ids) && err == nil; i++ {
				err = hashes[i].Scan(&page[i])
			}
			return verify(n, page, err)
		},
		rueidis: func(c rueidis.Client, n int) error {
			ids, err := c.Do(ctx, c.B().Zrange().Key(karmaByHand).Min(strconv.Itoa(start(n))).Max("+inf").Byscore().Limit(0, size).Build()).AsStrSlice()
			hashes := c.DoMulti(ctx, tabulate(len(ids), func(i int) rueidis.Completed { return c.B().Hgetall().Key(profilePrefix + ids[i]).Build() })...)
			page := make([]profile, len(ids))
			for i := 0; i < len(ids) && err == nil; i++ {
				page[i], err = profileFrom(hashes[i])
			}
			return verify(n, page, err)
		},
	})
}
