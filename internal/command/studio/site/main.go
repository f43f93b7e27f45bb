// Site writes the studio as a static site, with the engine as WebAssembly, into a
// folder that does not yet exist.
package main

import (
	"bytes"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rebound-go/rebound/internal/command/studio/web"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: site FOLDER")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	if err := os.CopyFS(dir, web.Files); err != nil {
		return err
	}
	// Inlining is off, as are two lesser ways to trade size for speed. That makes the download over a tenth smaller.
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-gcflags=all=-l -d=variablemakethreshold=0,noopendefer",
		"-o", filepath.Join(dir, "engine.wasm"), "github.com/rebound-go/rebound/internal/command/studio/wasm")
	build.Env, build.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	// Go's loader must come from the toolchain that built the engine.
	if err := rewrite(filepath.Join(strings.TrimSpace(string(root)), "lib", "wasm", "wasm_exec.js"), filepath.Join(dir, "wasm_exec.js"), "", ""); err != nil {
		return err
	}
	page := filepath.Join(dir, "index.html")
	return rewrite(page, page, `data-engine="server"`, `data-engine="wasm"`)
}

func rewrite(from, to, old, replacement string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, bytes.Replace(text, []byte(old), []byte(replacement), 1), 0o644)
}
