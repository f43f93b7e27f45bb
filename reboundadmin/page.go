package reboundadmin

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"strings"
	"sync"
)

var (
	//go:embed page/index.html
	pageHTML string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/main.js
	pageScript string
)

// A page has its style and script within it, so that it needs no URL but its own.
type page struct {
	html     string
	security string // its Content-Security-Policy, which allows those two alone
}

var thePage = sync.OnceValue(func() page {
	// A browser drops carriage returns before it takes a hash, and a checkout on Windows may have added them.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	return page{
		html: strings.NewReplacer("/* style.css */", style, "/* main.js */", script).Replace(pageHTML),
		security: "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) +
			"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
	}
})

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
