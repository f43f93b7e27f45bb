package load_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func Example_server() {
	mux := http.NewServeMux()
	mux.HandleFunc("/orders", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })

	guard, err := reboundhttp.Middleware(rebound.MustParse("LIMIT(2/min) > BULKHEAD(200) > TIMEOUT(10s)"))
	if err != nil {
		log.Fatal(err)
	}
	handler := guard(mux)

	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/orders", nil))
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 200
	// 429
}

func Example_chain() {
	stock := reboundtest.NewServer(reboundtest.Reply{Status: http.StatusServiceUnavailable})
	defer stock.Close()
	guard, err := reboundhttp.Middleware(rebound.MustParse("BULKHEAD(auto) > TIMEOUT(10s)"))
	if err != nil {
		panic(err)
	}

	policy := rebound.MustParse("RETRY(3, waitDuration:1ms)")
	client := reboundhttp.NewClient(policy, reboundhttp.WithPropagation("127.0.0.1"))
	orders := httptest.NewServer(guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, stock.URL, nil)
		resp, err := client.Do(req)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
	})))
	defer orders.Close()

	resp, err := client.Get(orders.URL)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.StatusCode, "after", len(stock.Requests()), "requests to stock")
	// Output: 503 after 3 requests to stock
}
