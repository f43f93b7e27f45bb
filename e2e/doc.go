// Package e2e tests Rebound against other people's code, which the root module
// must not depend on.
package e2e
