// Hotreload is a small service whose policy changes when its file is edited. Run
// it from the root of the repository, and follow what it prints.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundslog"
)

func main() {
	path := flag.String("f", "examples/hotreload/rebound.yaml", "the file of profiles")
	flag.Parse()
	handler, err := newService(context.Background(), *path)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Try: curl http://%s\nThen edit %s, and try again.\n", listener.Addr(), *path)
	log.Fatal(http.Serve(listener, handler))
}

func newService(ctx context.Context, path string) (http.Handler, error) {
	profiles, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	p, err := profiles.Policy("warehouse", reboundslog.Option(nil))
	if err != nil {
		return nil, err
	}
	go profiles.Watch(ctx, time.Second)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stock, err := rebound.Do(r.Context(), p, askWarehouse)
		if err != nil {
			http.Error(w, fmt.Sprintf("%v\nunder %s", err, p), http.StatusBadGateway)
			return
		}
		fmt.Fprintf(w, "%d in stock\nunder %s\n", stock, p)
	}), nil
}

// askWarehouse stands for a flaky service: it answers only the third attempt.
func askWarehouse(ctx context.Context) (int, error) {
	if rebound.Attempt(ctx) < 3 {
		return 0, errors.New("the warehouse is busy")
	}
	return 17, nil
}
