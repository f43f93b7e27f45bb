package reboundmcp

import (
	"runtime"
	"sync"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// closedSessions are the client sessions whose connection is known to have closed. The
// SDK gives the same error for a call that the closing cut off and for one made afterwards.
type closedSessions struct{ set sync.Map }

func (c *closedSessions) add(session *mcp.ClientSession) {
	key := weak.Make(session)
	if _, known := c.set.LoadOrStore(key, true); !known {
		runtime.AddCleanup(session, c.set.Delete, any(key))
	}
}

func (c *closedSessions) has(session mcp.Session) bool {
	client, ok := session.(*mcp.ClientSession)
	if !ok {
		return false
	}
	_, known := c.set.Load(weak.Make(client))
	return known
}
