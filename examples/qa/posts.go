package main

import (
	"context"
	"net/http"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
)

const inboxSize = 50

var errOwnPost = refusal{http.StatusForbidden, "You cannot vote for your own post."}

// answer stores an answer, counts it and enqueues its notice: all three or none.
func answer(a Post) tyke.Action {
	return tyke.Atomic(
		posts.Update(a.Parent, func(q *Post) error {
			if q.Parent != 0 {
				return tyke.ErrNotFound // it is no question
			}
			q.Answers++
			return nil
		}),
		posts.Create(a),
		notifyAsker.Enqueue(Notice{From: a.Author, Question: a.Parent}),
	)
}

// vote counts a member's first vote for a post, and ignores any later one. It
// returns the post as it was.
func vote(id PostID, voter Name) tyke.Command[Post] {
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) (Post, tyke.Op, error) {
		post, err := posts.Get(id).Do(ctx, r)
		if err != nil {
			return post, nil, err
		}
		if post.Author == voter {
			return post, nil, errOwnPost
		}
		if voted, err := voters(id).Contains(voter).Do(ctx, r); voted || err != nil {
			return post, nil, err
		}
		return post, tyke.Atomic(
			voters(id).Add(voter),
			posts.Update(id, func(p *Post) error { p.Votes++; return nil }),
			karma.Incr(post.Author, 1),
		), nil
	})
}

// A notifier handles the jobs of the queue notices.
type notifier struct{ db *tyke.DB }

// answered tells a question's author of an answer. A job may run twice, but what
// it gives to OnSuccess happens once.
func (n notifier) answered(ctx context.Context, notice Notice) error {
	question, err := posts.Get(notice.Question).Do(ctx, n.db)
	if err != nil || question.Author == notice.From {
		return err
	}
	notice.Title = question.Title
	asker := members(question.Author)
	return jobs.OnSuccess(ctx, tyke.Atomic(
		asker.Inbox.PushFront(notice),
		asker.Inbox.KeepFirst(inboxSize),
		asker.Unread.Incr(1),
	))
}
