package server

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyTheStudiosOwnPageIsAnswered(t *testing.T) {
	const start = `{"view":"start"}`
	handler := Handler()
	for _, c := range []struct {
		method, url, origin, body string
		want                      int
	}{
		{"GET", "http://127.0.0.1:7070/", "", "", 200},
		{"GET", "http://[::1]:7070/main.js", "", "", 200},
		{"POST", "http://localhost:7070/engine", "http://localhost:7070", start, 200},
		{"GET", "http://other.test:7070/", "", "", 403},
		{"POST", "http://localhost.other.test/engine", "http://localhost.other.test", start, 403},
		{"POST", "http://localhost:7070/engine", "http://localhost:8080", start, 403},
		{"POST", "http://localhost:7070/engine", "null", start, 403},
		{"POST", "http://localhost:7070/engine", "", strings.Repeat(" ", 1<<20), 413},
	} {
		req, w := httptest.NewRequest(c.method, c.url, strings.NewReader(c.body)), httptest.NewRecorder()
		req.Header.Set("Origin", c.origin)
		if handler.ServeHTTP(w, req); w.Code != c.want {
			t.Errorf("%s %s from %q: %d", c.method, c.url, c.origin, w.Code)
		}
	}
}
