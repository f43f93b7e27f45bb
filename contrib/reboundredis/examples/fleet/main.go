// Fleet starts a Redis server and two replicas of itself, which press on one limit.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundredis"
	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

func main() {
	var err error
	if addr := os.Getenv("REPLICA_OF"); addr != "" {
		err = replica(addr)
	} else {
		err = fleet(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func fleet(out io.Writer) error {
	server, err := redistest.Start(false)
	if err != nil {
		return err
	}
	defer server.Close()
	fmt.Fprintln(out, "Two replicas each try 100 calls, under one limit of 100 an hour.")
	said := make(chan string)
	for range 2 {
		go func() {
			cmd := exec.Command(os.Args[0])
			cmd.Env, cmd.Stderr = append(os.Environ(), "REPLICA_OF="+server.Addr), os.Stderr
			text, _ := cmd.Output()
			said <- string(text)
		}()
	}
	fmt.Fprint(out, <-said, <-said)
	return nil
}

func replica(addr string) error {
	store := reboundredis.New(redis.NewClient(&redis.Options{Addr: addr}), reboundredis.WithTimeout(time.Second))
	p, err := rebound.Parse("CB(50%, shared:payments) > LIMIT(100/h, maxWait:0, shared:payments)", rebound.WithStore(store))
	if err != nil {
		return err
	}
	passed := 0
	for range 100 {
		if p.Run(context.Background(), pay) == nil {
			passed++
		}
	}
	fmt.Println("A replica got", passed)
	return nil
}

func pay(context.Context) error {
	time.Sleep(5 * time.Millisecond)
	return nil
}
