// Package agentv1 is the protocol between an agent and its hub's gateway: the gRPC service, the
// join token, and how each side recognises the other.
package agentv1

//go:generate buf generate --template ../buf.gen.yaml

// MaxMessageBytes is the size of the largest message that either side accepts.
const MaxMessageBytes = 8 << 20
