// Package engine runs calls through a policy's steps. CONTRIBUTING.md has a diagram of one call.
//
// A [Policy] is a handle on a family (family.go), which holds the definition and each key's state (keys.go). A
// key's plan (plan.go) is a chain of nodes, one for each step. A call (call.go) runs the first node, each node runs the
// rest, and past the last comes the attempt (attempt.go). What comes back is an outcome (outcome.go).
//
// A node is one of four things: RETRY (retry.go), DEADLINE (deadline.go), HEDGE (hedge.go) or a gate (gate.go), which is
// every step that admits or refuses calls. TIMEOUT is no node, since it acts on the attempt wherever it stands.
//
// A program links only the parts that it can reach. So keys, updates, stores, servers and what only adapters need are
// reached through a function or an interface value, which is set by whatever brings them into use. Each is marked
// "linked on demand", and the size test in bench fails if one is called directly.
package engine
