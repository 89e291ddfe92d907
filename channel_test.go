package tyke_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var topicChannel = tyke.Key1[string, tyke.Channel[string]](tyke.NewSchema(""), "<name>")

// A tunedIn is a DB's subscriptions to the channel "a" and to its family.
type tunedIn struct {
	db  *tyke.DB
	one *tyke.Subscription[string]
	all *tyke.Subscription[tyke.Message[string, string]]
}

func tuneIn(t *testing.T, url, prefix string) tunedIn {
	db, err := tyke.Open(t.Context(), url, tyke.Prefix(prefix))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	one, oneErr := topicChannel("a").Subscribe(t.Context(), db)
	all, allErr := tyke.SubscribeAll(t.Context(), db, topicChannel)
	if err := errors.Join(oneErr, allErr); err != nil {
		t.Fatal(err)
	}
	return tunedIn{db, one, all}
}

func (in tunedIn) publish(t *testing.T, message string) {
	t.Helper()
	if err := topicChannel("a").Publish(message).Do(t.Context(), in.db); err != nil {
		t.Fatal(err)
	}
}

func (in tunedIn) hear(t *testing.T, want string, wantErr error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if got, err := in.one.Next(ctx); got != want || !errors.Is(err, wantErr) {
		t.Fatalf("the channel gave %q, %v; want %q, %v", got, err, want, wantErr)
	}
	if got, err := in.all.Next(ctx); got.Value != want || !errors.Is(err, wantErr) {
		t.Fatalf("the family gave %q, %v; want %q, %v", got, err, want, wantErr)
	}
}

func TestPrefixSeparatesChannels(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	byPrefix := map[string]tunedIn{}
	for _, prefix := range []string{"", "a", "a:a", "*"} {
		byPrefix[prefix] = tuneIn(t, server.URL(), prefix)
	}
	for prefix, in := range byPrefix {
		in.publish(t, prefix)
	}
	for prefix, in := range byPrefix {
		if _, err := server.Do("PUBLISH", strings.TrimPrefix(prefix+":a", ":"), "from another client"); err != nil {
			t.Fatal(err)
		}
		in.hear(t, prefix, nil)
		in.hear(t, "from another client", nil)
	}
}

func TestChannelGapAfterReconnect(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	in := tuneIn(t, server.URL(), "")
	if _, err := server.Do("CLIENT", "KILL", "TYPE", "pubsub"); err != nil {
		t.Fatal(err)
	}
	in.hear(t, "", tyke.ErrGap)
	in.publish(t, "again")
	in.hear(t, "again", nil)
}

func TestChannelMisuse(t *testing.T) {
	ctx, db := t.Context(), testbackend.Memory.New(t).Open(t)
	var zero tyke.Channel[int]
	_, zeroErr := zero.Subscribe(ctx, db)
	_, backlogErr := topicChannel("a").Subscribe(ctx, db, tyke.Backlog(0, 1))
	_, longErr := topicChannel(strings.Repeat("x", 1<<17)).Subscribe(ctx, db)
	_, routeErr := tyke.Key[tyke.Channel[int]](tyke.NewSchema("", tyke.Instance("other")), "c").Subscribe(ctx, db)
	for err, want := range map[error]error{
		zero.Publish(1).Do(ctx, db): tyke.ErrInvalid,
		zeroErr:                     tyke.ErrInvalid,
		backlogErr:                  tyke.ErrInvalid,
		longErr:                     tyke.ErrTooLarge,
		routeErr:                    tyke.ErrNoRoute,
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}

	defer func() {
		if r := fmt.Sprint(recover()); !strings.Contains(r, "cannot expire") {
			t.Errorf("declaring a channel with a TTL: %s", r)
		}
	}()
	tyke.Key[tyke.Channel[int]](tyke.NewSchema(""), "c", tyke.TTL(time.Hour))
}
