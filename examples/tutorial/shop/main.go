// Shop is the tutorial's second program. It calls an order service under a policy from a file, and serves the admin page.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"time"

	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundslog"
)

func main() {
	profiles, err := config.Load("rebound.yaml")
	if err != nil {
		log.Fatal(err)
	}
	go profiles.Watch(context.Background(), time.Second) // apply the file whenever it changes

	admin := reboundadmin.New()
	p, err := profiles.Policy("orders", reboundslog.Option(slog.Default()), admin.Option())
	if err != nil {
		log.Fatal(err)
	}
	admin.Add(p)

	client := reboundhttp.NewClient(p) // an ordinary *http.Client
	go func() {
		for range time.Tick(200 * time.Millisecond) { // five customers a second
			go func() {
				if _, err := fetchOrder(client); err != nil {
					slog.Error("no order", "err", err)
				}
			}()
		}
	}()

	slog.Info("the admin page is at http://127.0.0.1:8402")
	log.Fatal(http.ListenAndServe("127.0.0.1:8402", admin))
}

func fetchOrder(client *http.Client) ([]byte, error) {
	resp, err := client.Get("http://127.0.0.1:8401/orders/42")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK { // the last attempt's response, if every attempt failed
		return nil, errors.New(resp.Status)
	}
	return io.ReadAll(resp.Body)
}
