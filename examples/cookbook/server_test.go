package cookbook_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundslog"
)

// A guard that follows a file lets a client make 100 requests at once, and then refuses it.
func Example_guardFromAFile() {
	ctx, cancel := context.WithCancel(context.Background())
	path, mux := "guard.yaml", http.NewServeMux()
	mux.HandleFunc("/orders", func(http.ResponseWriter, *http.Request) {})

	profiles, err := config.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	policy, err := profiles.Policy("guard", reboundslog.Option(nil))
	if err != nil {
		log.Fatal(err)
	}
	guard, err := reboundhttp.Middleware(policy)
	if err != nil {
		log.Fatal(err)
	}
	go profiles.Watch(ctx, time.Second)
	handler := guard(mux)
	defer cancel()

	codes := map[int]int{}
	for range 200 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/orders", nil))
		codes[w.Code]++
	}
	fmt.Println(codes[200] >= 100, codes[429] > 0)
	// Output: true true
}
