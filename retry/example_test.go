package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/rebound-go/rebound/retry"
)

func ExampleDo() {
	calls := 0
	connect := func(context.Context) (string, error) {
		if calls++; calls < 3 {
			return "", errors.New("connection refused")
		}
		return "connected", nil
	}

	fmt.Println(retry.Do(context.Background(), connect, retry.OptConstantDelay(time.Millisecond)))
	fmt.Println(calls, "attempts")
	// Output:
	// connected <nil>
	// 3 attempts
}

func ExampleOptShouldRetryProvider() {
	read := func(context.Context) ([]byte, error) {
		fmt.Println("reading")
		return nil, fs.ErrNotExist
	}

	_, err := retry.Do(context.Background(), read, retry.OptShouldRetryProvider(func(err error) bool {
		return !errors.Is(err, fs.ErrNotExist)
	}))
	fmt.Println(err)
	// Output:
	// reading
	// file does not exist
}
