// Package offline does for files what a hub and its API server do before a render: it finds a
// resource's XRD and applies its defaults (schema.go), and places a claim on spokes (placement.go).
// The commands render, validate and diff share it.
package offline
