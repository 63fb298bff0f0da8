//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The tests in manual*_test.go hold the manual to the product. The language of a block of code says how:
//
//	sql             runs on a server, after what testdata/manual.txtar has for the page
//	sh, console     likewise, in a shell; a console's output must be as shown
//	go, ts, tsx     is an excerpt of a test that runs it
//	json, or none   goes over a WebSocket if it starts with a request, and the answers must be as shown
//
// Other JSON is a format, and other text a grammar or a diagram. They are not run.

const root = "../.."

type block struct{ language, text string }

type page struct {
	name, text string
	blocks     []block
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	check(t, err)
	return string(text)
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func readManual(t *testing.T) (pages []page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "client/js/*.md"} {
		names, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil || len(names) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, name := range names {
			p := page{name: strings.TrimPrefix(name, root+"/"), text: readFile(t, name)}
			for _, match := range fenced.FindAllStringSubmatch(p.text, -1) {
				if !slices.Contains([]string{"sql", "sh", "console", "go", "ts", "tsx", "json", "text", ""}, match[1]) {
					t.Errorf("%s: no test knows what to do with a block of %s", p.name, match[1])
				}
				p.blocks = append(p.blocks, block{match[1], match[2]})
			}
			pages = append(pages, p)
		}
	}
	return pages
}

func (p page) in(languages ...string) []block {
	return slices.DeleteFunc(slices.Clone(p.blocks), func(b block) bool { return !slices.Contains(languages, b.language) })
}

// What "…" stands for, and how long a thing took, may differ.
var varying = regexp.MustCompile(`…|\b\d+ms\b`)

// shownAs matches the output that the manual shows as a text.
func shownAs(text string) *regexp.Regexp {
	parts := varying.Split(text, -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$")
}

var commentOrImport = regexp.MustCompile(`(?m)(^|\s)//.*|^import .*`)

// codeLines leaves out comments, imports, blank lines and indentation.
func codeLines(text string) (lines []string) {
	for line := range strings.Lines(commentOrImport.ReplaceAllString(text, "")) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// A test has the lines of a block in order, and others between them. "…" stands for the rest of a line.
func TestTheManualsCodeIsTakenFromTests(t *testing.T) {
	for _, p := range readManual(t) {
		for _, b := range p.in("go", "ts", "tsx") {
			test := "manual_go_test.go"
			if b.language != "go" {
				test = root + "/client/js/test/manual.test.tsx"
			}
			rest := codeLines(readFile(t, test))
			for _, line := range codeLines(b.text) {
				start, _, isCut := strings.Cut(line, "…")
				at := slices.IndexFunc(rest, func(other string) bool {
					return other == line || isCut && strings.HasPrefix(other, strings.TrimSpace(start))
				})
				if at < 0 {
					t.Errorf("%s has a line that %s lacks: %s", p.name, test, line)
					break
				}
				rest = rest[at+1:]
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	code := regexp.MustCompile("`[^`\n]*`")
	for _, p := range readManual(t) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(fenced.ReplaceAllString(p.text, ""), ""), -1) {
			target, anchor := filepath.Join(root, p.name), match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(target), match[1])
			}
			isAnchor := func(title []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readFile(t, target), -1), isAnchor) {
				t.Errorf("%s: the link %s leads nowhere", p.name, match[0][1:])
			}
		}
	}
}
