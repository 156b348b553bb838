//go:build !race

package subprocess

const raceFactor = 1
