// Package sdks runs the recipes of docs/sdks.md with the real SDKs, against a mock. It is a
// package of its own because the SDKs are slow to compile.
package sdks
