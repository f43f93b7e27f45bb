module github.com/rebound-go/rebound/contrib/reboundgrpc

go 1.26.0

require (
	github.com/rebound-go/rebound v0.0.0-20270102001851-b745d51e7a75
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260817212433-ac3dfec99bb1
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)

require (
	go.yaml.in/yaml/v4 v4.0.0 // indirect
	golang.org/x/net v0.62.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.43.0 // indirect
)

replace github.com/rebound-go/rebound => ../..
