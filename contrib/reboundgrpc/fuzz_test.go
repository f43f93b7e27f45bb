package reboundgrpc_test

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

// A write is not resent if its trailer says that the outcome is unknown, or has pushback that is negative, garbled
// or repeated. Any other pushback is waited for. A caller's metadata neither cuts a call short nor gives it a priority.
func FuzzMetadata(f *testing.F) {
	f.Add(uint8(codes.Unavailable), "busy", "refused", "250", false, "100", "critical")
	f.Add(uint8(codes.Unavailable), "transport is closing", "failed,spent", "-1", false, "0", "LOW")
	f.Add(uint8(codes.ResourceExhausted), "", "refused,unknown", "", true, "-5", "")
	f.Add(uint8(codes.Unavailable), "", "", "9223372036854775807", false, "4294967296", "high,low")
	conn := must(grpc.NewClient("127.0.0.1:1", grpc.WithTransportCredentials(insecure.NewCredentials()))) // it never connects
	defer func() { _ = conn.Close() }()
	list := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) }
	f.Fuzz(func(t *testing.T, code uint8, message, outcomes, pushback string, headers bool, patience, priority string) {
		synctest.Test(t, func(t *testing.T) {
			sent, began := 0, time.Now()
			invoke := func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
				sent++
				for _, opt := range opts {
					switch opt := opt.(type) {
					case grpc.PeerCallOption:
						opt.PeerAddr.Addr = &net.TCPAddr{}
					case grpc.TrailerCallOption:
						*opt.TrailerAddr = metadata.MD{"rebound-outcome": list(outcomes), "grpc-retry-pushback-ms": list(pushback)}
					case grpc.HeaderCallOption:
						if headers {
							*opt.HeaderAddr = metadata.MD{}
						}
					}
				}
				return status.Error(1+codes.Code(code-1)%codes.Unauthenticated, message)
			}
			err := reboundgrpc.UnaryClient(rebound.MustParse("RETRY(2, waitDuration:0, maxWait:1h)"))(t.Context(), "/shop.Orders/Pay", nil, nil, conn, invoke)
			asked, garbled := strconv.ParseInt(strings.Join(list(pushback), ","), 10, 64)
			forbidden, doubtful := len(list(pushback)) > 0 && (garbled != nil || asked < 0), slices.Contains(list(outcomes), "unknown")
			if took := time.Since(began); err == nil || sent > 2 || doubtful && !reboundgrpc.OutcomeUnknown(err) ||
				sent == 2 && (forbidden || doubtful || took.Milliseconds() < asked || took > time.Hour) {
				t.Errorf("%v after %d attempts in %v", err, sent, took)
			}

			ctx := metadata.NewIncomingContext(t.Context(), metadata.MD{"rebound-patience": list(patience), "rebound-priority": list(priority)})
			if believed := reboundgrpc.PriorityMetadata(ctx); believed != rebound.Normal && believed.String() != strings.ToLower(list(priority)[0]) {
				t.Errorf("it reads the priority as %v", believed)
			}
			began = time.Now()
			_, err = must(reboundgrpc.NewServer(rebound.MustParse("TIMEOUT(1m)"))).Unary(ctx, nil, &grpc.UnaryServerInfo{}, func(ctx context.Context, _ any) (any, error) {
				if got := rebound.PriorityOf(ctx); got != rebound.Normal {
					t.Errorf("the priority is %v", got)
				}
				<-ctx.Done()
				return nil, ctx.Err()
			})
			if took := time.Since(began); took != time.Minute || status.Code(err) != codes.DeadlineExceeded {
				t.Errorf("the handler had %v: %v", took, err)
			}
		})
	})
}
