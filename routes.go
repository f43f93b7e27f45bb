package rebound

// Routes pick a policy for each request. Package config makes them from the patterns in a file
// of profiles, and the HTTP and gRPC adapters take them.
type Routes interface {
	// Match returns the policy for a request, or nil. The host may have a port, and the path is escaped. A gRPC call is a POST to its full method.
	Match(method, host, path string) *Policy
	// Serve returns an error unless every policy can guard a server, and sees that they stay so. A server's adapter calls it first.
	Serve() error
}
