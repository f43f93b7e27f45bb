package reboundhttp

import (
	"net/http"
	"strings"
)

// A document follows a response that is one JSON object or array, and finds where that ends. Such a response
// says by itself that it is complete, as one with a Content-Length does. The zero value follows nothing.
type document struct {
	state documentState
	depth int
}

type documentState uint8

const (
	noDocument documentState = iota // the response is something else, or may be
	beforeDocument
	inDocument
	inString
	afterBackslash
	afterDocument
)

// documentOf begins to follow a response, if its header calls for that.
func documentOf(header http.Header) document {
	types := header["Content-Type"]
	if len(types) != 1 || header["Content-Length"] != nil {
		return document{}
	}
	name, parameters, _ := strings.Cut(types[0], ";")
	// Streams of JSON values go by such names as application/stream+json and application/json;stream=watch.
	if name != "application/json" && !strings.HasSuffix(name, "+json") || strings.Contains(name, "stream") || strings.Contains(parameters, "stream") {
		return document{}
	}
	return document{state: beforeDocument}
}

func (d *document) complete() bool { return d.state == afterDocument }

// follow takes the response's next bytes. It checks no more of the syntax than it needs to find the end.
func (d *document) follow(p []byte) {
	state, depth := d.state, d.depth
	for i := 0; i < len(p) && state != noDocument; i++ {
		switch c := p[i]; {
		case state == inString:
			switch c {
			case '"':
				state = inDocument
			case '\\':
				state = afterBackslash
			}
		case state == afterBackslash:
			state = inString
		case c <= ' ':
		case (c == '{' || c == '[') && state != afterDocument:
			state, depth = inDocument, depth+1
		case state != inDocument:
			state = noDocument
		case c == '"':
			state = inString
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				state = afterDocument
			}
		}
	}
	d.state, d.depth = state, depth
}
