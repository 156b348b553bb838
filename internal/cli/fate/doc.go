// Package fate predicts, and puts into words, what the hub will do with a resource that its holder lets
// go: hand it over, leave it, retain it or delete it. Package deletion makes the decision itself.
//
// Read a Resource with ResourceOf, add what the change does to its Facts, and call Outcomes. Nothing here
// reads a spoke, so a fate that depends on a resource's contents is given with that condition.
package fate
