// Package diff predicts, with no cluster, what a change to a repository does to each environment.
//
// Start at Compare. It works in three steps:
//
//  1. Predict each state. load.go builds the folders as Sources do, and predict.go and claim.go render
//     each resource in them, an "origin", to the resources that it delivers.
//  2. Compare the two predictions (compare.go), and decide the fate of what goes (fate.go).
//  3. Hide secret values (redact.go). A template can encode a value, so searching for it is not enough.
//     trace.go renders again with scrambled inputs to find those that feed a Secret, and every output
//     that changes with them is hidden.
package diff
