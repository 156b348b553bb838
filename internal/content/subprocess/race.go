//go:build race

package subprocess

// raceFactor makes up for the memory and time that the race detector takes.
const raceFactor = 10
