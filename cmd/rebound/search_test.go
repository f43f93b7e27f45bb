//go:build unix

package main

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestACommandIsFoundAndStartedAsTimeoutWould(t *testing.T) {
	t.Parallel()
	const files = `mkdir bin denied broken folder folder/tool
		printf '#!/bin/sh\necho "ran $*"' >bin/tool; printf 'echo "bare $*"; exit 3' >bin/bare; printf '#!/absent\n' >broken/tool
		chmod +x bin/* broken/*; cp bin/tool here; cp bin/tool denied; chmod -x denied/tool; ln -s loop loop; `
	wrappers := []string{`"$(command -v rebound)" run -p 'RETRY(1)' --`}
	if _, err := exec.LookPath("timeout"); err == nil && runtime.GOOS == "linux" {
		wrappers = append(wrappers, `"$(command -v timeout)" 60`)
	}
	for _, c := range []struct {
		env, name string
		status    int
		stdout    string
	}{
		{"PATH=bin", "tool", 0, "ran a b\n"},
		{"PATH=.", "here", 0, "ran a b\n"},
		{"PATH=bin:", "here", 0, "ran a b\n"},
		{"PATH=", "here", 0, "ran a b\n"},
		{"-u PATH", "echo", 0, "a b\n"},
		{"PATH=bin", "bare", 3, "bare a b\n"},
		{"PATH=bin", "bin/bare", 3, "bare a b\n"},
		{"PATH=denied:broken:folder:here:bin", "tool", 0, "ran a b\n"},
		{"PATH=denied:absent", "tool", 126, ""},
		{"PATH=folder", "tool", 126, ""},
		{"PATH=bin", "denied/tool", 126, ""},
		{"PATH=bin", "here/tool", 126, ""},
		{"PATH=bin", "./loop", 126, ""},
		{"PATH=bin", "./" + strings.Repeat("x", 300), 126, ""},
		{"PATH=broken", "tool", 127, ""},
		{"PATH=bin", "broken/tool", 127, ""},
		{"PATH=bin", "here", 127, ""},
		{"PATH=bin", "''", 127, ""},
	} {
		for _, wrapper := range wrappers {
			command(t, "sh", "-c", files+"env "+c.env+" "+wrapper+" "+c.name+" a b").want(c.status, c.stdout)
		}
	}
}
