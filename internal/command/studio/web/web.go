// Package web holds the studio's page.
package web

import (
	"embed"
	"io/fs"
)

//go:embed files
var embedded embed.FS

// Files is the page, as rebound studio serves it.
var Files, _ = fs.Sub(embedded, "files")
