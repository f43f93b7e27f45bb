// None is the baseline for binary size: a program with no resilience library.
package main

import (
	"context"
	"fmt"
	"time"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(fmt.Errorf("result: %w", ctx.Err()))
}
