// Package demo runs a hub with spokes on this machine, for "axle sandbox" (RunSandbox) and "axle demo" (Run).
//
// A Fleet is the processes. A Story is the steps of the demo, and tests also run it against other hubs.
package demo
