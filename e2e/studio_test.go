package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func chromium(t testing.TB) string {
	path := os.Getenv("CHROMIUM")
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		found, _ := exec.LookPath(name)
		path = cmp.Or(path, found)
	}
	const missing = "the studio's tests need Chromium: install it, or set CHROMIUM to its path"
	if path == "" && os.Getenv("CI") != "" {
		t.Fatal(missing)
	} else if path == "" {
		t.Skip(missing)
	}
	return path
}

// inBrowser builds the command and the static site, which it serves from a sub-path,
// and runs a script against them. It returns the script's output and the site's folder.
func inBrowser(t testing.TB, args ...string) (out, site string) {
	browser, binary, site := chromium(t), buildCommand(t), filepath.Join(t.TempDir(), "site")
	workspace{t, ".."}.run(nil, "go", "run", "./internal/command/studio/site", site)
	static := httptest.NewServer(http.StripPrefix("/tools/studio", http.FileServer(http.Dir(site))))
	defer static.Close()
	return string(workspace{t, "."}.run(nil, append([]string{
		"env", "CHROMIUM=" + browser, "REBOUND=" + binary, "SITE=" + static.URL + "/tools/studio/", "node",
	}, args...)...)), site
}

func TestTheStudioInABrowser(t *testing.T) {
	out, site := inBrowser(t, "--test-reporter=tap", "studio/studio.test.mjs")
	if !strings.Contains(out, "# fail 0") || strings.Contains(out, "# pass 0") {
		t.Error(out)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, _ = w.Write(must(os.ReadFile(filepath.Join(site, "engine.wasm")))); w.Close() != nil || packed.Len() > 2_500_000 {
		t.Errorf("the engine is %d bytes gzipped", packed.Len())
	}
}

// BenchmarkStudio prints the time from a keystroke until its result is laid out.
func BenchmarkStudio(b *testing.B) {
	for b.Loop() {
		out, _ := inBrowser(b, "studio/bench.mjs")
		fmt.Print(out)
	}
}
