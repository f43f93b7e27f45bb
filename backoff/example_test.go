package backoff_test

import (
	"fmt"
	"time"

	"github.com/rebound-go/rebound/backoff"
)

// Jitter picks each wait from a range, and no wait passes Max.
func ExampleSchedule_Bounds() {
	schedule := backoff.Schedule{Initial: time.Second, Multiplier: 2, Max: 5 * time.Second, Jitter: backoff.Equal()}
	for retry := 1; retry <= 4; retry++ {
		fmt.Println(schedule.Bounds(retry))
	}
	// Output:
	// 500ms 1s
	// 1s 2s
	// 2s 4s
	// 2.5s 5s
}

// A reconnect loop starts its waits again once a connection has worked.
func ExampleSequence_Reset() {
	waits := backoff.Schedule{Initial: time.Second, Growth: backoff.Linear}.Start()
	fmt.Println(waits.Next(), waits.Next(), waits.Next())
	waits.Reset()
	fmt.Println(waits.Next())
	// Output:
	// 1s 2s 3s
	// 1s
}
