// Package output prints the results of commands. Format is the flag -o, and chooses between JSON, YAML
// and text. Printer writes the text as tables and lines, in colour on a terminal.
package output
