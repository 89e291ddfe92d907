// Qa is a small question-and-answer site.
//
//	go run ./examples/qa                              # keeps its data in qa.db
//	go run ./examples/qa -url redis://localhost:6379  # or on any other backend
//
// Read schema.go first: it declares all that is stored. members.go and posts.go
// hold the operations, pages.go and forms.go the handlers, and site.go what they share.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tyke-kv/tyke"
	_ "github.com/tyke-kv/tyke/store/bolt"
	_ "github.com/tyke-kv/tyke/store/lmdb"
	_ "github.com/tyke-kv/tyke/store/postgres"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the `address` to listen on")
	url := flag.String("url", "", "the backend's `URL` (default $TYKE_URL, or else bolt:qa.db)")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*addr, cmp.Or(*url, os.Getenv("TYKE_URL"), "bolt:qa.db")); err != nil {
		log.Fatal(err)
	}
}

// run serves the site and works its queue until a signal comes, and then lets
// the requests and jobs that are under way finish.
func run(addr, url string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	db, err := tyke.Open(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := posts.Build(ctx, db); err != nil { // fills any index that is new
		return err
	}

	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Printf("Listening on http://%s\n", listener.Addr())
	server := &http.Server{
		Handler:        site{db}.handler(),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 32 << 10,
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return notices.Work(ctx, db, notifier{db}) })
	group.Go(func() error {
		if err := server.Serve(listener); err != http.ErrServerClosed {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		stop() // a second signal ends the process at once
		grace, cancel := context.WithTimeout(context.Background(), server.WriteTimeout)
		defer cancel()
		return server.Shutdown(grace)
	})
	return group.Wait()
}
