# Paths are relative to v1, where `go generate` runs buf.
version: v2
inputs:
  - directory: ../..
plugins:
  - local: [go, tool, protoc-gen-go]
    out: ../..
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-go-grpc]
    out: ../..
    opt: paths=source_relative
