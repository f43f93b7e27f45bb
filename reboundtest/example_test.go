package reboundtest_test

import (
	"fmt"
	"io"
	"net/http"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

// The server answers with each reply of its script in turn, and records what it was sent.
func ExampleNewServer() {
	server := reboundtest.NewServer(reboundtest.Statuses(503, 503, 200)...)
	defer server.Close()

	client := reboundhttp.NewClient(rebound.MustParse("RETRY(3, waitDuration:1ms)"))
	resp, err := client.Get(server.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", len(server.Requests()), "requests")
	// Output: 200 OK after 3 requests
}

// A fault breaks the connection in a way that no status can.
func ExampleFault() {
	server := reboundtest.NewServer(reboundtest.Reply{Body: "half and half.", Fault: reboundtest.Truncate})
	defer server.Close()

	resp, err := http.Get(server.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	fmt.Printf("%q, %v\n", body, err)
	// Output: "half an", unexpected EOF
}
