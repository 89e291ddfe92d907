package main

import (
	"net/http"
	"strconv"

	"github.com/tyke-kv/tyke"
)

const pageSize = 20

// A shownPost is a post as one visitor sees it.
type shownPost struct {
	Post
	Voted, CanVote bool
}

func (s site) loadQuestions(r *http.Request, v *view) error {
	filter := questions.Any()
	if v.Tag = r.FormValue("tag"); v.Tag != "" {
		filter = byTag.Is(v.Tag)
	}
	found, err := posts.Page(filter.Desc(), r.FormValue("after"), pageSize).Do(r.Context(), s.db)
	for _, post := range found.Items {
		v.Posts = append(v.Posts, shownPost{Post: post})
	}
	v.Next = found.Next
	return err
}

func (s site) loadQuestion(r *http.Request, v *view) error {
	ctx, id := r.Context(), postID(r)
	question, err := posts.Get(id).Do(ctx, s.db)
	if err != nil {
		return err
	}
	if question.Parent != 0 {
		return errNotFound
	}
	answers, err := posts.Page(byRank.Leading(1, rank{Parent: id}), r.FormValue("after"), pageSize).Do(ctx, s.db)
	if err != nil {
		return err
	}
	shown, err := tyke.Each(append([]Post{question}, answers.Items...), func(p Post) tyke.Query[shownPost] {
		return tyke.Transform(voters(p.ID).Contains(v.Me), func(voted bool) (shownPost, error) {
			return shownPost{p, voted, !voted && v.Me != "" && v.Me != p.Author}, nil
		})
	}).Do(ctx, s.db)
	if err != nil {
		return err
	}
	v.Question, v.Posts, v.Next = shown[0], shown[1:], answers.Next
	return nil
}

// loadInbox marks as read exactly the notices that it shows, since that is one step.
func (s site) loadInbox(r *http.Request, v *view) error {
	if v.Me == "" {
		return errLoggedOut
	}
	me := members(v.Me)
	return tyke.Atomic(me.Inbox.Get().Into(&v.Notices), me.Unread.Take().Into(&v.Unread)).Do(r.Context(), s.db)
}

// postID returns the id in the path, or 0, which no post has.
func postID(r *http.Request) PostID {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return PostID(id)
}
