// Package backup copies a hub's state to an encrypted file, and from there to an empty cluster.
//
// Take collects the resources, file.go has the file's format, and Backup.Restore creates the resources
// in the order of stages.go.
package backup
