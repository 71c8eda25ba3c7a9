package example;

import com.google.protobuf.Any;
import com.google.protobuf.ByteString;
import com.google.protobuf.Empty;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.UnknownFieldSet;
import io.envoyproxy.controlplane.cache.Resources.V3;
import io.envoyproxy.controlplane.cache.v3.SimpleCache;
import io.envoyproxy.controlplane.cache.v3.Snapshot;
import io.envoyproxy.controlplane.server.V3DiscoveryServer;
import io.envoyproxy.envoy.config.cluster.v3.Cluster;
import io.envoyproxy.envoy.config.endpoint.v3.ClusterLoadAssignment;
import io.envoyproxy.envoy.config.endpoint.v3.Endpoint;
import io.envoyproxy.envoy.config.listener.v3.Listener;
import io.envoyproxy.envoy.config.route.v3.RouteConfiguration;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ServerCalls;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;

/** java-control-plane's simple cache, with an adapter for Elsewhen's xDS tests. */
final class Plane {
  // Each state is a group. The cache cannot clear one that has open watches, so it is replaced.
  private final Map<String, State> nodes = new ConcurrentHashMap<>();
  private final SimpleCache<State> cache = new SimpleCache<>(node -> state(node.getId()));

  private static final class State {
    // Each by type: the version of each resource, and the version of all.
    private final Map<String, Map<String, String>> resources = new HashMap<>();
    private final Map<String, String> versions = new HashMap<>();

    private Map<String, String> change(String type, String version) {
      versions.put(type, version);
      return resources.computeIfAbsent(type, absent -> new TreeMap<>());
    }

    private <T extends Message> List<T> invent(String type, BiFunction<String, String, T> make) {
      return resources.getOrDefault(type, Map.of()).entrySet().stream()
          .map(entry -> make.apply(entry.getKey(), entry.getValue())).toList();
    }

    private Snapshot snapshot() {
      return Snapshot.create(
          invent(V3.CLUSTER_TYPE_URL, (name, version) ->
              Cluster.newBuilder().setName(name).setAltStatName(version).build()),
          versions.getOrDefault(V3.CLUSTER_TYPE_URL, ""),
          invent(V3.ENDPOINT_TYPE_URL, (name, version) -> ClusterLoadAssignment.newBuilder()
              .setClusterName(name).putNamedEndpoints(version, Endpoint.getDefaultInstance())
              .build()),
          versions.getOrDefault(V3.ENDPOINT_TYPE_URL, ""),
          invent(V3.LISTENER_TYPE_URL, (name, version) ->
              Listener.newBuilder().setName(name).setStatPrefix(version).build()),
          versions.getOrDefault(V3.LISTENER_TYPE_URL, ""),
          invent(V3.ROUTE_TYPE_URL, (name, version) ->
              RouteConfiguration.newBuilder().setName(name).addInternalOnlyHeaders(version)
                  .build()),
          versions.getOrDefault(V3.ROUTE_TYPE_URL, ""),
          List.of(),
          "");
    }
  }

  private State state(String node) {
    return nodes.computeIfAbsent(node, absent -> new State());
  }

  /** Reads a field of adapter.proto by its number, which spares the example protoc. */
  private static String text(UnknownFieldSet fields, int number) {
    return fields.getField(number).getLengthDelimitedList().get(0).toStringUtf8();
  }

  private synchronized void call(String method, UnknownFieldSet request)
      throws InvalidProtocolBufferException {
    State state = state(text(request, 1));
    if (method.equals("ClearState")) {
      cache.clearSnapshot(nodes.remove(text(request, 1)));
      return;
    } else if (method.equals("SetState")) {
      state.resources.clear();
      for (ByteString bytes : request.getField(3).getLengthDelimitedList()) {
        Any packed = Any.parseFrom(bytes);
        String name = text(UnknownFieldSet.parseFrom(packed.getValue()), 1);
        state.change(packed.getTypeUrl(), text(request, 2)).put(name, text(request, 2));
      }
    } else if (method.equals("RemoveResource")) {
      state.change(text(request, 2), text(request, 4)).remove(text(request, 3));
    } else {
      state.change(text(request, 2), text(request, 4)).put(text(request, 3), text(request, 4));
    }
    cache.setSnapshot(state, state.snapshot());
  }

  private ServerServiceDefinition adapter() {
    var service = ServerServiceDefinition.builder("adapter.Adapter");
    var empty = ProtoUtils.marshaller(Empty.getDefaultInstance());
    for (String method :
        List.of("SetState", "ClearState", "AddResource", "UpdateResource", "RemoveResource")) {
      var description = MethodDescriptor.newBuilder(empty, empty)
          .setType(MethodDescriptor.MethodType.UNARY)
          .setFullMethodName("adapter.Adapter/" + method).build();
      service.addMethod(description, ServerCalls.asyncUnaryCall((request, answer) -> {
        try {
          call(method, request.getUnknownFields());
          answer.onNext(Empty.getDefaultInstance());
          answer.onCompleted();
        } catch (InvalidProtocolBufferException malformed) {
          answer.onError(malformed);
        }
      }));
    }
    return service.build();
  }

  /** The argument is a port on loopback, for both xDS and the adapter. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    Plane plane = new Plane();
    V3DiscoveryServer xds = new V3DiscoveryServer(plane.cache);
    Server server = NettyServerBuilder
        .forAddress(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])))
        .addService(xds.getAggregatedDiscoveryServiceImpl())
        .addService(xds.getClusterDiscoveryServiceImpl())
        .addService(xds.getEndpointDiscoveryServiceImpl())
        .addService(xds.getListenerDiscoveryServiceImpl())
        .addService(xds.getRouteDiscoveryServiceImpl())
        .addService(plane.adapter())
        .build().start();
    System.out.println("listens at 127.0.0.1:" + server.getPort());
    server.awaitTermination();
  }
}
