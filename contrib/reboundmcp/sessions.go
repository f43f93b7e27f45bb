package reboundmcp

import (
	"runtime"
	"sync"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A sessionSet holds client sessions, and does not keep them alive.
type sessionSet struct{ set sync.Map }

func (c *sessionSet) add(session *mcp.ClientSession) {
	key := weak.Make(session)
	if _, known := c.set.LoadOrStore(key, true); !known {
		runtime.AddCleanup(session, c.set.Delete, any(key))
	}
}

func (c *sessionSet) has(session mcp.Session) bool {
	client, ok := session.(*mcp.ClientSession)
	if !ok {
		return false
	}
	_, known := c.set.Load(weak.Make(client))
	return known
}
