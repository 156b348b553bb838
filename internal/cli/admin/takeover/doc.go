// Package takeover inspects a cluster that runs Crossplane, and prepares it for Axle.
//
// Check reports what Axle does not support (findings.go) and which composites would change (compare.go).
// Run stops Crossplane (stop.go), and removes what still depends on it (detach.go). Every step is derived
// from what the cluster holds, so a run that was interrupted can be repeated.
package takeover
