package server

import (
	"io"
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

func TestARunsProgressComesBeforeItsAnswer(t *testing.T) {
	server := httptest.NewServer(Handler())
	defer server.Close()
	response, err := server.Client().Post(server.URL+"/engine", "application/json",
		strings.NewReader(`{"view":"sim","policy":"RETRY","text":"{duration: 4s, load: {rate: 5/s}, server: {capacity: 9/s}}"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.HasPrefix(string(body), "0.25\n0.50\n0.75\n1.00\n"+`{"result":`) {
		t.Errorf("%.100s", body)
	}
}
