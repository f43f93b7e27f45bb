package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestEditingTheFileChangesTheService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "rebound.yaml")
		text, err := os.ReadFile("rebound.yaml")
		if err != nil || os.WriteFile(path, text, 0o600) != nil {
			t.Fatal(err)
		}
		service, err := newService(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []int{http.StatusBadGateway, http.StatusOK} {
			w := httptest.NewRecorder()
			if service.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil)); w.Code != want {
				t.Errorf("%d: %s", w.Code, w.Body)
			}
			if err := os.WriteFile(path, bytes.Replace(text, []byte("maxAttempts: 2"), []byte("maxAttempts: 3"), 1), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(2 * time.Second)
		}
	})
}
