package reboundgrpc

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

const priorityKey = "rebound-priority"

// SendPriority tells the server each call's priority, in the metadata rebound-priority. That replaces any value
// which the call already has, as one does whose metadata was copied from an incoming call.
func SendPriority() ClientOption {
	return func(c *client) { c.sendsPriority = true }
}

// outgoing returns the context that a call is to be sent under.
func (c *client) outgoing(ctx context.Context) context.Context {
	if !c.sendsPriority {
		return ctx
	}
	md, _ := metadata.FromOutgoingContext(ctx) // a copy
	if _, copied := md[priorityKey]; copied {
		md.Delete(priorityKey)
		ctx = metadata.NewOutgoingContext(ctx, md)
	}
	if priority := rebound.PriorityOf(ctx); priority != rebound.Normal {
		return metadata.AppendToOutgoingContext(ctx, priorityKey, priority.String())
	}
	return ctx
}

// PriorityBy gives each call the priority that f returns, in the guard's queues and for the calls that its
// handler makes. The context has the call's metadata and peer, and grpc.Method finds its method.
func PriorityBy(f func(context.Context) rebound.Priority) ServerOption {
	return func(s *Server) { s.priority = f }
}

// PriorityMetadata is for [PriorityBy], and believes the metadata that [SendPriority] sends. Any client can send
// it, so use it only where callers are your own services.
func PriorityMetadata(ctx context.Context) rebound.Priority {
	values := metadata.ValueFromIncomingContext(ctx, priorityKey)
	if len(values) == 0 {
		return rebound.Normal
	}
	priority, _ := driver.ParsePriority(strings.ToLower(values[0]))
	return priority
}

func (s *Server) prioritized(ctx context.Context) context.Context {
	if s.priority == nil {
		return ctx
	}
	return rebound.WithPriority(ctx, s.priority(ctx))
}
