//go:build unix

package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func TestTheImageAndTheUnitGiveFlagsThatExist(t *testing.T) {
	var arguments []string
	check(t, json.Unmarshal([]byte(regexp.MustCompile(`(?m)^CMD (.*)`).FindStringSubmatch(readFile(t, root+"/Dockerfile"))[1]), &arguments))
	checkFlags(t, strings.Join(arguments, " "))
	checkFlags(t, regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)`).FindStringSubmatch(readFile(t, "viewd.service"))[1])
}
