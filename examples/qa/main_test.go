package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	hashRounds = 1000
	if os.Getenv("QA_RUN_MAIN") != "" {
		main()
		return
	}
	m.Run()
}

// start runs the program in dir. stop interrupts it, and expects a clean exit.
func start(t *testing.T, dir string, args ...string) (_ server, stop func()) {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, append(args, "-addr=127.0.0.1:0")...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "QA_RUN_MAIN=1", "TYKE_URL="), os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal("the program ended: ", cmd.Wait())
	}
	return server{t: t, url: strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))}, func() {
		if err := cmd.Process.Signal(os.Interrupt); err != nil {
			t.Error(err)
		}
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestProgramKeepsItsDataInAFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s, stop := start(t, dir)
	ada := s.member("ada")
	s.member("bob").post(ada.ask("How?", "go"), "body", "So.").is(http.StatusOK)
	stop()
	if _, err := os.Stat(filepath.Join(dir, "qa.db")); err != nil {
		t.Error(err)
	}

	s, stop = start(t, dir)
	defer stop()
	ada = ada.at(s)
	ada.get("/?tag=go").shows(me, "ada").shows(titles, "How?")
	for deadline := time.Now().Add(time.Minute); ada.get("/inbox").find(senders) == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no notice came")
		}
	}
}

func TestShutdownFinishesARequest(t *testing.T) {
	t.Parallel()
	s, stop := start(t, t.TempDir(), "-url=mem:")
	body, typing := io.Pipe()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/signup", body)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Expect", "100-continue") // the body is read only once the handler runs

	stopped := make(chan struct{})
	go func() {
		defer typing.Close()
		_, _ = io.WriteString(typing, "name=ada")
		go func() { stop(); close(stopped) }()
		for s.visitor().get("/login").StatusCode != 0 { // until it takes no more requests
			time.Sleep(time.Millisecond)
		}
		_, _ = io.WriteString(typing, "&password=long+enough")
	}()
	response, err := (&http.Transport{ExpectContinueTimeout: time.Minute}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusSeeOther {
		t.Error(response.Status)
	}
	<-stopped
}
