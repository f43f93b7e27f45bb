// Package predict holds the simulator to real HTTP clients and servers. It has only tests, which make predict runs.
package predict
