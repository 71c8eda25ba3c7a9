module xds-go

go 1.23.0

require github.com/envoyproxy/go-control-plane v0.14.0
