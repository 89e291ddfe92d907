package main

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
)

// An article's ranks start at its id, and only rise. The raw clients use Tyke's
// hashes, with indexes of their own: a hash of slugs, and a sorted set by HandRank.
// They check no index against its documents, and their pages are no snapshots.
type article struct {
	ID             int
	Slug, Body     string
	Rank, HandRank int
}

var (
	bySlug   = documents.Unique("slug", func(a article) string { return a.Slug })
	byRank   = documents.Ordered("rank", func(a article) int { return a.Rank })
	articles = documents.DefinePer[string](schema, "articles:<tenant>", func(a *article) *int { return &a.ID }, bySlug, byRank)

	slugsByHand = tyke.Key1[string, tyke.Hash[string, int]](schema, "slugs-by-hand:<tenant>")
	ranksByHand = tyke.Key1[string, tyke.SortedSet[int]](schema, "ranks-by-hand:<tenant>")
)

func newArticle(id int, body string) article {
	return article{ID: id, Slug: "slug" + itoa(id), Body: body, Rank: id, HandRank: id}
}

func storeArticles(tenant string, from, to int, body string) tyke.Op {
	all := span(from+1, to+1, func(id int) article { return newArticle(id, body) })
	slugs, ranks := map[string]int{}, make([]tyke.Scored[int], len(all))
	for i, a := range all {
		slugs[a.Slug], ranks[i] = a.ID, tyke.Scored[int]{Member: a.ID, Score: float64(a.ID)}
	}
	return tyke.Atomic(articles(tenant).SaveMany(all), slugsByHand(tenant).SetMany(slugs), ranksByHand(tenant).AddMany(ranks))
}

// The key of a call on these families is its tenant.
var (
	// A library has as many articles as the case's size.
	libraries = &family{
		prefix: "many",
		fill:   func(id, from, to int) tyke.Op { return storeArticles("many"+itoa(id), from, to, element) },
		remove: func(c *call) tyke.Op { return c.articles().DeleteMany(c.articleIDs()) },
		size:   func(c *call) int { return get(c, c.articles().Len()) },
	}
	// In a volume, the size is that of a body. A shared one has ten articles.
	volumes = &family{
		prefix: "long",
		fill:   func(id, _, to int) tyke.Op { return storeArticles("long"+itoa(id), 0, 10, strings.Repeat("x", to)) },
		remove: func(c *call) tyke.Op { return c.articles().Delete(1) },
		size:   func(c *call) int { return len(ask(c, c.articles().Get(1).Or(article{})).Body) },
	}
)

func (c *call) articles() documents.Collection[int, article] { return articles(c.key()) }

// drawn is the id of a stored article or object, and unused one that nobody else takes.
func (c *call) drawn() int  { return c.index() + 1 }
func (c *call) unused() int { return 2*million - c.own }

func (c *call) articleIDs() []int { return span(1, c.size+1, func(id int) int { return id }) }

// ask and commit run an operation, and return its result.
func ask[T any](c *call, q tyke.Query[T]) T {
	v, err := q.Do(ctx, c.db)
	c.note(err)
	return v
}

func commit[T any](c *call, cmd tyke.Command[T]) T {
	v, err := cmd.Do(ctx, c.db)
	c.note(err)
	return v
}

func bodies(all ...article) (n int) {
	for _, a := range all {
		n += len(a.Body)
	}
	return n
}

func promote(a *article) error { a.Rank++; return nil }

func (c *call) articleKey(id string) string { return "{articles:" + c.key() + "}:" + id }
func (c *call) slugsKey() string            { return "slugs-by-hand:" + c.key() }
func (c *call) ranksKey() string            { return "ranks-by-hand:" + c.key() }

func (c *call) article(r reply) article {
	t := r.table
	return article{ID: c.parse(t["ID"]), Slug: t["Slug"], Body: t["Body"], Rank: c.parse(t["Rank"]), HandRank: c.parse(t["HandRank"])}
}

func (c *call) fetchArticle(id string) article {
	return c.article(c.fetch(table("HGETALL", c.articleKey(id))))
}

func (c *call) fetchArticles(ids []string) []article {
	replies := c.batch(false, span(0, len(ids), func(i int) command { return table("HGETALL", c.articleKey(ids[i])) })...)
	return span(0, len(replies), func(i int) article { return c.article(replies[i]) })
}

// ranked reads n articles from a position in the index.
func (c *call) ranked(first, n int) []article {
	return c.fetchArticles(c.fetch(texts("ZRANGE", c.ranksKey(), itoa(first), itoa(first+n-1))).texts)
}

// eachByHand sums up the pages of all articles.
func (c *call) eachByHand(page func([]article) int) (n int) {
	const size = 256
	for first := 0; first < c.size; first += size {
		n += page(c.ranked(first, size))
	}
	return n
}

// auditByHand counts the articles whose rank is in the index.
func (c *call) auditByHand() int {
	return c.eachByHand(func(page []article) int {
		scores := c.batch(false, span(0, len(page), func(i int) command { return float("ZSCORE", c.ranksKey(), itoa(page[i].ID)) })...)
		return sum(span(0, len(scores), func(i int) reply { return reply{digest: digest(scores[i].digest == page[i].HandRank)} }))
	})
}

// ownArticleKey names an article that a raw client makes, and Tyke's indexes lack.
func (c *call) ownArticleKey(id int) string { return "article-by-hand:" + c.key() + ":" + itoa(id) }

func (c *call) storeByHand(key string, a article) []command {
	return []command{
		status("HSET", key, "ID", itoa(a.ID), "Slug", a.Slug, "Body", a.Body, "Rank", itoa(a.Rank), "HandRank", itoa(a.HandRank)),
		status("HSET", c.slugsKey(), a.Slug, itoa(a.ID)),
		status("ZADD", c.ranksKey(), itoa(a.HandRank), itoa(a.ID)),
	}
}

func (c *call) dropByHand(a article) []command {
	return []command{number("UNLINK", c.ownArticleKey(a.ID)), status("HDEL", c.slugsKey(), a.Slug), status("ZREM", c.ranksKey(), itoa(a.ID))}
}

// passByHand inserts an article unless its slug is taken, and deletes it.
func (c *call) passByHand(a article) int {
	key := c.ownArticleKey(a.ID)
	c.watch([]string{key}, number("HEXISTS", c.slugsKey(), a.Slug), func(reply) []command { return c.storeByHand(key, a) })
	return c.watch([]string{key}, table("HGETALL", key), func(r reply) []command { return c.dropByHand(c.article(r)) })
}

func (c *call) promotion(a article) []command {
	rank := itoa(a.HandRank + 1)
	return []command{status("HSET", c.articleKey(itoa(a.ID)), "HandRank", rank), status("ZADD", c.ranksKey(), rank, itoa(a.ID))}
}

func (c *call) promoteByHand(id int) (n int) {
	key := c.articleKey(itoa(id))
	c.watch([]string{key}, table("HGETALL", key), func(r reply) []command {
		a := c.article(r)
		n = bodies(a)
		return c.promotion(a)
	})
	return n
}

var (
	anySizeCrowded = crowded(anySize)
	inBulk         = linear(1, 10, 400, 20_000)
	wholly         = linear(1, 10, 400, 20_000, million)
	tenBodies      = is(10 * width)
)

var documentOperations = []operation{
	{"documents.Get", byBytes, volumes.shared(), sizes(1),
		func(c *call) int { return bodies(ask(c, c.articles().Get(1))) },
		func(c *call) int { return bodies(c.fetchArticle("1")) }},
	{"documents.Page:bytes", linear(4, 10, 10_000, 1<<20), volumes.shared(), sizes(10),
		func(c *call) int { return bodies(ask(c, c.articles().Page(byRank.Any(), "", 10)).Items...) },
		func(c *call) int { return bodies(c.ranked(0, 10)...) }},
	{"documents.Update:bytes", linear(4, 10, 10_000, 1<<20), volumes.shared(), sizes(1),
		func(c *call) int { return bodies(commit(c, c.articles().Update(1+c.n%8, promote))) },
		func(c *call) int { return c.promoteByHand(1 + c.n%8) }},
	{"documents.Save", byBytes, volumes.own(), sizes(1),
		func(c *call) int { return bodies(commit(c, c.articles().Save(newArticle(1, c.fresh())))) },
		func(c *call) int {
			key, a := c.ownArticleKey(1), newArticle(1, c.fresh())
			c.watch([]string{key}, text("HGET", key, "Slug"), func(reply) []command { return c.storeByHand(key, a) })
			return bodies(a)
		}},
	{"documents.Insert+Delete:bytes", byBytes, volumes.own(), is(1),
		func(c *call) int {
			commit(c, c.articles().Insert(newArticle(1, c.text())))
			return put(c, c.articles().Delete(1))
		},
		func(c *call) int { return c.passByHand(newArticle(1, c.text())) }},

	{"documents.Exists", anySize, libraries.shared(), is(1),
		func(c *call) int { return get(c, c.articles().Exists(c.drawn())) },
		func(c *call) int { return c.send(number("EXISTS", c.articleKey(itoa(c.drawn())))) }},
	{"documents.GetMany", byElements, libraries.shared(), sizes(width),
		func(c *call) int { return bodies(ask(c, c.articles().GetMany(c.articleIDs()))...) },
		func(c *call) int { return bodies(c.fetchArticles(span(1, c.size+1, itoa))...) }},
	{"documents.First:unique", anySizeCrowded, libraries.shared(), is(width),
		func(c *call) int { return bodies(ask(c, c.articles().First(bySlug.Is("slug"+itoa(c.drawn()))))) },
		func(c *call) int {
			return bodies(c.fetchArticle(c.fetch(text("HGET", c.slugsKey(), "slug"+itoa(c.drawn()))).text))
		}},
	{"documents.Page", anySizeCrowded, libraries.shared(), tenBodies,
		func(c *call) int { return bodies(ask(c, c.articles().Page(byRank.Above(c.page()), "", 10)).Items...) },
		func(c *call) int {
			return bodies(c.fetchArticles(c.fetch(texts("ZRANGE", c.ranksKey(), "("+itoa(c.page()), "+inf", "BYSCORE", "LIMIT", "0", "10")).texts)...)
		}},
	{"documents.Page:newest", anySize, libraries.shared(), tenBodies,
		func(c *call) int {
			return bodies(ask(c, c.articles().Page(documents.Any[article]().Desc(), "", 10)).Items...)
		},
		func(c *call) int { return bodies(c.ranked(-10, 10)...) }},
	{"documents.PageAt", slices.Concat(anySize[:1], []point{{Size: 20_000, Goroutines: 16}}, anySize[1:]), libraries.shared(), tenBodies,
		func(c *call) int { return bodies(ask(c, c.articles().PageAt(byRank.Any(), c.size/10, 10)).Items...) },
		func(c *call) int { return bodies(c.ranked(c.size-10, 10)...) }},
	{"documents.Len", anySize, libraries.shared(), sizes(1),
		func(c *call) int { return get(c, c.articles().Len()) },
		func(c *call) int { return c.send(number("ZCARD", c.ranksKey())) }},
	{"documents.Count", anySize, libraries.shared(), sizes(1),
		func(c *call) int { return get(c, c.articles().Count(byRank.Above(0))) },
		func(c *call) int { return c.send(number("ZCOUNT", c.ranksKey(), "(0", "+inf")) }},
	{"documents.Count:And", wholly, libraries.shared(), is(1),
		func(c *call) int { return get(c, c.articles().Count(byRank.Any().And(bySlug.Is("slug1")))) },
		func(c *call) int {
			return c.eachByHand(func(page []article) int {
				return sum(span(0, len(page), func(i int) reply { return reply{digest: digest(page[i].Slug == "slug1")} }))
			})
		}},
	{"documents.Scan", wholly, libraries.shared(), sizes(1),
		func(c *call) int {
			return walk(c, func(ctx context.Context, db *tyke.DB) iter.Seq2[article, error] {
				return c.articles().Scan(ctx, db, byRank.Any())
			})
		},
		func(c *call) int { return c.eachByHand(func(page []article) int { return len(page) }) }},
	{"documents.Build", wholly, libraries.shared(), sizes(1),
		func(c *call) int {
			c.note(c.articles().Build(ctx, c.db))
			return get(c, c.articles().Len())
		},
		(*call).auditByHand},
	{"documents.Check", inBulk, libraries.shared(), sizes(1),
		func(c *call) int {
			report, err := c.articles().Check(ctx, c.db)
			c.note(err)
			return c.size - report.Problems
		},
		(*call).auditByHand},

	{"documents.Update", anySize, libraries.shared(), is(width),
		func(c *call) int { return bodies(commit(c, c.articles().Update(c.drawn(), promote))) },
		func(c *call) int { return c.promoteByHand(c.drawn()) }},
	{"documents.Merge", anySize, libraries.shared(), is(width),
		func(c *call) int {
			return bodies(commit(c, c.articles().Merge(c.drawn(), article{Body: member(rand.N(million))}, "Body")))
		},
		func(c *call) int {
			key := c.articleKey(itoa(c.drawn()))
			return bodies(c.article(c.batch(true, status("HSET", key, "Body", member(rand.N(million))), table("HGETALL", key))[1]))
		}},
	{"documents.Insert+Delete", anySize, libraries.shared(), is(1),
		func(c *call) int {
			commit(c, c.articles().Insert(newArticle(c.unused(), element)))
			return put(c, c.articles().Delete(c.unused()))
		},
		func(c *call) int { return c.passByHand(newArticle(c.unused(), element)) }},
	{"documents.Create+Delete", few, libraries.own(), is(1),
		func(c *call) int {
			return put(c, c.articles().Delete(commit(c, c.articles().Create(newArticle(0, element))).ID))
		},
		func(c *call) int {
			return c.passByHand(newArticle(c.send(number("INCR", "ids-by-hand:"+c.key())), element))
		}},
	{"documents.Expire+Persist", anySize, libraries.shared(), is(1),
		func(c *call) int {
			existed := put(c, c.articles().Expire(c.drawn(), time.Hour))
			commit(c, c.articles().Persist(c.drawn()))
			return existed
		},
		func(c *call) int {
			key := c.articleKey(itoa(c.drawn()))
			id, deadlines := itoa(c.drawn()), "deadlines-by-hand:"+c.key() // which says whose entries to remove
			return c.multi(number("EXPIRE", key, hour), status("ZADD", deadlines, decimal(time.Now().Unix()+3600), id)) +
				c.multi(status("PERSIST", key), status("ZREM", deadlines, id))
		}},
	{"documents.UpdateMany", inBulk, libraries.shared(), sizes(width),
		func(c *call) int { return bodies(commit(c, c.articles().UpdateMany(c.articleIDs(), promote))...) },
		func(c *call) int {
			var writes []command
			all := c.fetchArticles(span(1, c.size+1, itoa))
			for _, a := range all {
				writes = append(writes, c.promotion(a)...)
			}
			return c.multi(writes...) + bodies(all...)
		}},
	{"documents.InsertMany+DeleteMany", inBulk, libraries.own(), sizes(1),
		func(c *call) int {
			commit(c, c.articles().InsertMany(span(1, c.size+1, func(id int) article { return newArticle(id, element) })))
			return put(c, c.articles().DeleteMany(c.articleIDs()))
		},
		func(c *call) int {
			var stores, reads, drops []command
			for _, id := range c.articleIDs() {
				key := c.ownArticleKey(id)
				stores, reads = append(stores, c.storeByHand(key, newArticle(id, element))...), append(reads, table("HGETALL", key))
			}
			c.multi(stores...)
			for _, r := range c.batch(false, reads...) {
				drops = append(drops, c.dropByHand(c.article(r))...)
			}
			return c.multi(drops...)
		}},
}
