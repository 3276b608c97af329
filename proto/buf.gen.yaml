version: v2
plugins:
  - local: [go, tool, -modfile=.ci/tools/protoc/go.mod, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, -modfile=.ci/tools/protoc/go.mod, protoc-gen-go-grpc]
    out: gen
    opt: paths=source_relative,require_unimplemented_servers=false
