// Package cookbook holds the recipes of docs/cookbook.md, as examples that are run.
package cookbook
