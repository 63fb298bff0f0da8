//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var (
	// A command ends with its line, unless that is within quotes or ends with a backslash.
	shellCommand = regexp.MustCompile(`(?:#.*|'[^']*'|"[^"]*"|\\\n|[^\n'"])+`)
	shellWord    = regexp.MustCompile(`#.*|'[^']*'|"[^"]*"|\S+`)

	// Only the flags of these are checked here. The demo, the examples and clusters have tests of their own.
	testedApart = regexp.MustCompile(`^(?:viewd|go run \./cmd/viewd) ((?s:demo\b.*|serve --init examples/.*|.* --log .*))`)
	listening   = regexp.MustCompile(`listen \S+`)
	// These build, test and install.
	building = regexp.MustCompile(`^\(?(\w+=\S+ )?(go|npm|cd|git|export|docker|sudo|\.ci/\w+)( |$)`)
	endless  = regexp.MustCompile(`^(viewd subscribe|viewd serve|curl -N)`)
)

func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"bash", "curl", "gzip", "jq", "openssl", "psql"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("VIEWD_NEED_TOOLS") == "" {
			t.Skip(err)
		}
	}
	eachStage(t, func(s stage, p page, blocks []block) {
		check(s, os.WriteFile(filepath.Join(s.dir, "viewd"), fmt.Appendf(nil, "#!/bin/sh\n%s=1 exec '%s' \"$@\"\n", asCommand, os.Args[0]), 0o700))
		s.runCommand(given(s.T, p, ".sh"))
		for _, b := range blocks {
			if b.language == "console" {
				s.runConsole(b.text)
				continue
			}
			for _, command := range shellCommand.FindAllString(b.text, -1) {
				if match := testedApart.FindStringSubmatch(command); match != nil {
					checkFlags(s.T, match[1])
				} else if strings.HasPrefix(command, "viewd serve") {
					s.runServer(command)
				} else if !building.MatchString(command) && p.name != "examples/README.md" { // each example has a test of its own
					s.runCommand(command)
				}
			}
		}
	}, "sh", "console")
}

func checkFlags(t *testing.T, arguments string) {
	t.Helper()
	words := slices.DeleteFunc(shellWord.FindAllString(arguments, -1), func(word string) bool { return word[0] == '#' || word == `\` })
	if _, err := newParser().Parse(words); err != nil {
		t.Errorf("viewd %s: %v", arguments, err)
	}
}

func (s stage) runCommand(command string) {
	s.Helper()
	// One that goes on for good must get as far as printing a line, which it may do only on a later change.
	if output, err := s.shell(strings.Replace(command, " --no-snapshot", "", 1), 1); err != nil || strings.Contains(output, `{"error":`) {
		s.Errorf("%s\n%s%v", command, output, err)
	}
}

// runServer starts a second one, with ports and a folder of its own, which must get as far as serving.
func (s stage) runServer(command string) {
	s.Helper()
	command = strings.ReplaceAll(command, "/var/lib/viewd", "served")
	command = listening.ReplaceAllString(command, "listen 127.0.0.1:0") + " --listen 127.0.0.1:0 --pin=false"
	if output, err := s.shell(command+` 2>&1 | while read -r line; do case $line in *url=*|*error*) echo "$line"; esac; done`, 1); err != nil || !strings.Contains(output, "url=") {
		s.Errorf("%s\n%s%v", command, output, err)
	}
}

func (s stage) runConsole(text string) {
	for _, exchange := range strings.Split("\n"+text, "\n$ ")[1:] {
		command, want, _ := strings.Cut(strings.TrimSpace(exchange), "\n")
		got, _ := s.shell(command, strings.Count(want, "\n")+1) // the output tells of a failure
		if !shownAs(want).MatchString(strings.TrimSpace(got)) {
			s.Errorf("%s\ngave\n%s\nand the manual has\n%s", command, got, want)
		}
	}
}

// shell returns all that a command prints, or so many lines if it is endless.
func (s stage) shell(command string, lines int) (output string, err error) {
	cmd := exec.CommandContext(s.Context(), "bash", "-ec", `curl() { command curl -sS "$@"; }; jq() { command jq --unbuffered "$@"; }; `+s.ours.Replace(command))
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = []string{"PATH=" + s.dir + ":" + os.Getenv("PATH"), "HOME=" + s.dir, "VIEWD_URL=" + s.address}
	if !endless.MatchString(command) {
		text, err := cmd.CombinedOutput()
		return string(text), err
	}
	pipe, err := cmd.StdoutPipe()
	check(s, err)
	check(s, cmd.Start())
	for reader := bufio.NewReader(pipe); lines > 0 && err == nil; lines-- {
		var line string
		line, err = reader.ReadString('\n')
		output += line
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have failed already
	_ = cmd.Wait()
	return output, err
}
