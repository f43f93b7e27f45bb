// Package overload runs BULKHEAD(auto) and other adaptive limiters against a model of a busy service, on a
// virtual clock and through their public APIs. All of it is in the tests. docs/overload.md has the method and the results.
package overload
