// Package doctor checks an installation through the hub's API, and says how to fix what it finds. It only
// reads. Run has the list of checks.
package doctor
