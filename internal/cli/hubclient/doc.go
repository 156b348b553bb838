// Package hubclient reads claims, composites and Environments from a hub's API server, for commands.
// Start at Client.
//
// A tenant has rights in some namespaces only, and may not read XRDs, composites or Environments. The
// Client then finds the kinds of claims by discovery, and Claim.Report gives what the hub has copied
// into the claim's status.
package hubclient
