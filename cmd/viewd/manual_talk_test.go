//go:build unix

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// Each talk has a server of its own, and comes after the one that testdata/manual.txtar has for it, as PAGE.1.talk and so on.
func TestTheManualsMessagesAreAnswered(t *testing.T) {
	t.Parallel()
	count := 0
	for _, p := range readManual(t) {
		talks := slices.DeleteFunc(p.in("", "json"), func(b block) bool { return !b.isTalk() })
		for i, b := range talks {
			count++
			t.Run(fmt.Sprint(p.name, ".", i+1), func(t *testing.T) {
				newStage(t, p, nil).talk(given(t, p, fmt.Sprintf(".%d.talk", i+1)) + b.text)
			})
		}
	}
	if count == 0 {
		t.Error("no talk was found")
	}
}

func (b block) isTalk() bool {
	return strings.HasPrefix(b.text, `> {"op"`) || b.language == "json" && strings.HasPrefix(b.text, `{"op"`)
}

// catchUp stands in for a line of "…", and ends each talk.
const catchUp = `> {"op":"sync","id":99}
< {"op":"progress","id":99,…}`

// talk sends the client's lines, and waits for those of the server, which start with "<". Answers to different requests may overtake each other.
func (s stage) talk(text string) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute) // only a failing test gets that far
	defer cancel()
	ws, _, err := websocket.Dial(ctx, "ws://"+s.address+"/v1/ws", nil) //nolint:bodyclose // the library has closed it
	check(s, err)
	defer func() { _ = ws.CloseNow() }()

	var unclaimed []string
	for line := range strings.SplitSeq(strings.ReplaceAll(text+"…", "\n…", "\n"+catchUp), "\n") {
		want, isAnswer := strings.CutPrefix(line, "< ")
		if !isAnswer {
			check(s, ws.Write(ctx, websocket.MessageText, []byte(strings.TrimPrefix(line, "> "))))
			continue
		}
		matches := shownAs(want).MatchString
		for !slices.ContainsFunc(unclaimed, matches) {
			_, got, err := ws.Read(ctx)
			if unclaimed = append(unclaimed, string(got)); err != nil || strings.Contains(string(got), `"error":`) {
				s.Fatalf("waiting for\n%s\ngave %v after\n%s", want, err, strings.Join(unclaimed, "\n"))
			}
		}
		at := slices.IndexFunc(unclaimed, matches)
		unclaimed = slices.Delete(unclaimed, at, at+1)
	}
}
