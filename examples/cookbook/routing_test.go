package cookbook_test

import (
	"log"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

// A request that one replica fails goes at once to the next.
func Example_replicas() {
	first, second := reboundtest.NewServer(reboundtest.Reply{Status: 503}), reboundtest.NewServer(reboundtest.Reply{Body: "from the second"})
	defer first.Close()
	defer second.Close()
	a, b := first.URL, second.URL

	client := reboundhttp.NewClient(rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)"), reboundhttp.WithEndpoints(
		reboundhttp.Endpoint{URL: a},
		reboundhttp.Endpoint{URL: b, Replica: true},
	))

	printResponse(client.Get(a + "/orders/42"))
	// Output: 200 from the second
}

// One file gives each route its policy.
func Example_routes() {
	profiles, err := config.Load("routes.yaml")
	if err != nil {
		log.Fatal(err)
	}
	routes, err := profiles.Routes()
	if err != nil {
		log.Fatal(err)
	}
	client := reboundhttp.NewClient(nil, reboundhttp.WithRoutes(routes))

	server := reboundtest.NewServer(reboundtest.Reply{Status: 503, Body: "busy"}, reboundtest.Reply{Status: 503, Body: "busy"}, reboundtest.Reply{Body: "order 42"})
	defer server.Close()
	printResponse(client.Get(server.URL + "/reports/2026")) // its profile has no RETRY
	printResponse(client.Get(server.URL + "/orders/42"))
	// Output:
	// 503 busy
	// 200 order 42
}
