package example;

import java.util.List;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.ignite.Ignition;
import org.apache.ignite.cache.CacheAtomicityMode;
import org.apache.ignite.cache.CacheWriteSynchronizationMode;
import org.apache.ignite.cache.affinity.rendezvous.ClusterNodeAttributeAffinityBackupFilter;
import org.apache.ignite.cache.affinity.rendezvous.RendezvousAffinityFunction;
import org.apache.ignite.configuration.CacheConfiguration;
import org.apache.ignite.configuration.DataRegionConfiguration;
import org.apache.ignite.configuration.DataStorageConfiguration;
import org.apache.ignite.configuration.IgniteConfiguration;
import org.apache.ignite.spi.discovery.tcp.TcpDiscoverySpi;
import org.apache.ignite.spi.discovery.tcp.ipfinder.vm.TcpDiscoveryVmIpFinder;
import org.apache.ignite.topology.MdcTopologyValidator;

/** One Ignite server, set up by the environment. */
final class Server {
  // With MBeans off, it would print a stack trace for each system view.
  private static final Logger VIEWS =
      Logger.getLogger("org.apache.ignite.internal.managers.systemview");

  private Server() {}

  private static String setting(String name) {
    return System.getenv().getOrDefault(name, "");
  }

  private static CacheConfiguration<Object, Object> cache(String name, int partitions) {
    var affinity = new RendezvousAffinityFunction(false, partitions);
    if (!setting("SPREAD_OVER").isEmpty()) {
      // Ignite makes each variable of the environment an attribute of the node.
      affinity.setAffinityBackupFilter(
          new ClusterNodeAttributeAffinityBackupFilter(setting("SPREAD_OVER")));
    }
    var cache = new CacheConfiguration<>(name)
        .setAtomicityMode(CacheAtomicityMode.valueOf(setting("ATOMICITY")))
        .setBackups(Integer.parseInt(setting("BACKUPS")))
        .setWriteSynchronizationMode(CacheWriteSynchronizationMode.FULL_SYNC)
        .setAffinity(affinity);
    if (!setting("MAIN_ZONE").isEmpty()) {
      var validator = new MdcTopologyValidator();
      validator.setMainDatacenter(setting("MAIN_ZONE"));
      cache.setTopologyValidator(validator);
    }
    return cache;
  }

  private static DataStorageConfiguration storage() {
    var region = new DataRegionConfiguration().setInitialSize(20 << 20).setMaxSize(20 << 20)
        .setPersistenceEnabled(Boolean.parseBoolean(setting("PERSISTENCE")))
        .setCheckpointPageBufferSize(20 << 20);
    return new DataStorageConfiguration().setDefaultDataRegionConfiguration(region)
        .setWalSegments(2).setWalSegmentSize(4 << 20);
  }

  /** The arguments are the servers to look for. */
  public static void main(String[] servers) {
    VIEWS.setLevel(Level.OFF);
    var finder = new TcpDiscoveryVmIpFinder().setAddresses(List.of(servers));
    // By default, a server that cannot reach its neighbours in the ring halts, even in a majority.
    var discovery = new TcpDiscoverySpi().setIpFinder(finder);
    discovery.setConnectionRecoveryTimeout(0);
    Ignition.start(new IgniteConfiguration()
        .setConsistentId(setting("HOSTNAME"))
        .setWorkDirectory("/data")
        .setMetricsLogFrequency(0)
        .setConnectorConfiguration(null)
        .setFailureDetectionTimeout(1000 * Long.parseLong(setting("PATIENCE_SECONDS")))
        .setDiscoverySpi(discovery)
        .setDataStorageConfiguration(storage())
        .setCacheConfiguration(
            cache("accounts", Integer.parseInt(setting("PARTITIONS"))), cache("statements", 16)));
  }
}
