// Package command has what the commands of all groups share: the flags that choose a cluster,
// shell completion, and Session, which connects a command to a hub and prints its result.
package command
