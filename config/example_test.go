package config_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/rebound-go/rebound/config"
)

// A policy follows its file, and a file with a mistake changes nothing. Watch does the same whenever the file changes.
func ExampleProfiles_Reload() {
	file := &fstest.MapFile{Data: []byte("orders: RETRY(3)")}
	profiles, err := config.LoadFS(fstest.MapFS{"rebound.yaml": file}, "rebound.yaml")
	if err != nil {
		log.Fatal(err)
	}
	p, err := profiles.Policy("orders")
	if err != nil {
		log.Fatal(err)
	}

	file.Data = []byte("orders: RETRY(5)")
	fmt.Println(profiles.Reload(), p)

	file.Data = []byte("orders: {maxAtempts: 7}")
	fmt.Println(profiles.Reload())
	fmt.Println(p)
	// Output:
	// <nil> RETRY(5)
	// rebound.yaml:1:10: a profile has no key "maxAtempts"; did you mean maxAttempts?
	// RETRY(5)
}

// The most specific pattern wins. The HTTP and gRPC adapters call Match for each request.
func ExampleProfiles_Routes() {
	profiles, err := config.LoadBytes([]byte(`
reads: {match: GET /, timeout: 3s}
reports: {match: GET /reports/, timeout: 1m}
`))
	if err != nil {
		log.Fatal(err)
	}
	routes, err := profiles.Routes()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(routes.Match("GET", "shop.example", "/orders/42"))
	fmt.Println(routes.Match("GET", "shop.example", "/reports/2026"))
	// Output:
	// TIMEOUT(3s)
	// TIMEOUT(1m)
}
