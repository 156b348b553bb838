// Package render turns a composite and a Composition into composed resources. It holds no client:
// whatever it needs from a cluster comes in through Input.
//
// There are three calls, and a file for each:
//
//   - Compile (compile.go) validates a Composition once, and returns a Program.
//   - Program.Render (render.go) runs the steps for one composite, and returns a Result.
//   - Program.Finish (finish.go) adds names, labels and owners, and returns a Plan of what to apply and prune.
//
// If the input holds secret values, Render runs the steps a second time with those values scrambled.
// Whatever differs between the two runs depends on a secret, and is kept out of messages and of the
// composite. That is in trace.go. The built-in functions are listed in package function.
package render
