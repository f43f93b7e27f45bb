package main

import (
	"context"
	"fmt"
	"github.com/rebound-go/rebound/internal/spec"
	"time"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	p, _ := spec.Parse("CB")
	fmt.Println(fmt.Errorf("result: %w", ctx.Err()), p.String())
}
