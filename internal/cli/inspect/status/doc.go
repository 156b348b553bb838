// Package status gathers the state of claims, spokes, drift, revisions and placement from a hub. It only
// reads. Each result is data for -o, and has a Print method for text. Start at ListClaims.
//
// Where the user may not read cluster-scoped resources, the results come from the report that the hub
// keeps in each claim's status, and may be incomplete.
package status
