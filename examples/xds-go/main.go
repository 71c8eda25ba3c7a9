// A control plane made of go-control-plane's snapshot cache, with an adapter for `elsewhen xds`.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"sync"
	"time"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	cds "github.com/envoyproxy/go-control-plane/envoy/service/cluster/v3"
	ads "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	eds "github.com/envoyproxy/go-control-plane/envoy/service/endpoint/v3"
	lds "github.com/envoyproxy/go-control-plane/envoy/service/listener/v3"
	rds "github.com/envoyproxy/go-control-plane/envoy/service/route/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// fields reads a message of adapter.proto by its numbers, which spares the example protoc.
type fields map[protowire.Number][]string

func parse(bytes []byte) fields {
	found := fields{}
	for len(bytes) > 0 {
		number, kind, length := protowire.ConsumeField(bytes)
		if length < 0 {
			break
		}
		value := bytes[protowire.SizeTag(number):length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		found[number], bytes = append(found[number], string(value)), bytes[length:]
	}
	return found
}

func (f fields) text(number protowire.Number) string {
	return append(f[number], "")[0]
}

// invent makes a resource whose contents differ with its version.
func invent(typeURL, name, version string) types.Resource {
	switch typeURL {
	case resource.ClusterType:
		return &cluster.Cluster{Name: name, AltStatName: version}
	case resource.ListenerType:
		return &listener.Listener{Name: name, StatPrefix: version}
	case resource.RouteType:
		return &route.RouteConfiguration{Name: name, InternalOnlyHeaders: []string{version}}
	}
	return &endpoint.ClusterLoadAssignment{ClusterName: name, NamedEndpoints: map[string]*endpoint.Endpoint{version: {}}}
}

// state is one node's resources and versions, each by type.
type state struct {
	resources map[string]map[string]types.ResourceWithTTL
	versions  map[string]string
}

type adapter struct {
	sync.Mutex
	cache cache.SnapshotCache
	nodes map[string]state
}

func (a *adapter) call(ctx context.Context, method string, request fields) error {
	a.Lock()
	defer a.Unlock()
	node := request.text(1)
	switch method {
	case "ClearState":
		delete(a.nodes, node)
		a.cache.ClearSnapshot(node)
		return nil
	case "SetState":
		a.nodes[node] = state{map[string]map[string]types.ResourceWithTTL{}, map[string]string{}}
		for _, packed := range request[3] {
			message := parse([]byte(packed))
			a.change(node, message.text(1), parse([]byte(message.text(2))).text(1), request.text(2), nil)
		}
	default:
		if _, isSet := a.nodes[node]; !isSet {
			return fmt.Errorf("node %q has no state", node)
		}
		var ttl *time.Duration
		if seconds, length := protowire.ConsumeVarint([]byte(request.text(5))); length > 0 {
			duration := time.Duration(seconds) * time.Second
			ttl = &duration
		}
		a.change(node, request.text(2), request.text(3), request.text(4), ttl)
		if method == "RemoveResource" {
			delete(a.nodes[node].resources[request.text(2)], request.text(3))
		}
	}
	snapshot := &cache.Snapshot{}
	for typeURL, byName := range a.nodes[node].resources {
		var all []types.ResourceWithTTL
		for _, one := range byName {
			all = append(all, one)
		}
		snapshot.Resources[cache.GetResponseType(typeURL)] = cache.NewResourcesWithTTL(a.nodes[node].versions[typeURL], all)
	}
	return a.cache.SetSnapshot(ctx, node, snapshot)
}

func (a *adapter) change(node, typeURL, name, version string, ttl *time.Duration) {
	s := a.nodes[node]
	if s.resources[typeURL] == nil {
		s.resources[typeURL] = map[string]types.ResourceWithTTL{}
	}
	s.resources[typeURL][name] = types.ResourceWithTTL{Resource: invent(typeURL, name, version), TTL: ttl}
	s.versions[typeURL] = version
}

func (a *adapter) describe() *grpc.ServiceDesc {
	service := &grpc.ServiceDesc{ServiceName: "adapter.Adapter"}
	for _, method := range []string{"SetState", "ClearState", "AddResource", "UpdateResource", "RemoveResource", "SetResourceTtl"} {
		handler := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			request := &emptypb.Empty{}
			if err := decode(request); err != nil {
				return nil, err
			}
			return &emptypb.Empty{}, a.call(ctx, method, parse(request.ProtoReflect().GetUnknown()))
		}
		service.Methods = append(service.Methods, grpc.MethodDesc{MethodName: method, Handler: handler})
	}
	return service
}

func serve(role, address string, s *grpc.Server) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(role, "listens at", socket.Addr())
	go func() { log.Fatal(s.Serve(socket)) }()
}

func main() {
	targetAddress := flag.String("target", "127.0.0.1:18000", "where to serve xDS")
	adapterAddress := flag.String("adapter", "127.0.0.1:17000", "where to serve the adapter")
	isADS := flag.Bool("ads", false, "run the cache in its ADS mode")
	flag.Parse()

	snapshots := cache.NewSnapshotCache(*isADS, cache.IDHash{}, nil)
	xds, target, control := server.NewServer(context.Background(), snapshots, nil), grpc.NewServer(), grpc.NewServer()
	ads.RegisterAggregatedDiscoveryServiceServer(target, xds)
	cds.RegisterClusterDiscoveryServiceServer(target, xds)
	eds.RegisterEndpointDiscoveryServiceServer(target, xds)
	lds.RegisterListenerDiscoveryServiceServer(target, xds)
	rds.RegisterRouteDiscoveryServiceServer(target, xds)
	control.RegisterService((&adapter{cache: snapshots, nodes: map[string]state{}}).describe(), nil)
	serve("target", *targetAddress, target)
	serve("adapter", *adapterAddress, control)
	select {}
}
