package example;

import java.util.List;
import org.apache.ignite.Ignition;
import org.apache.ignite.cache.CacheAtomicityMode;
import org.apache.ignite.cache.CacheWriteSynchronizationMode;
import org.apache.ignite.cache.affinity.rendezvous.RendezvousAffinityFunction;
import org.apache.ignite.configuration.CacheConfiguration;
import org.apache.ignite.configuration.DataRegionConfiguration;
import org.apache.ignite.configuration.DataStorageConfiguration;
import org.apache.ignite.configuration.IgniteConfiguration;
import org.apache.ignite.spi.discovery.tcp.TcpDiscoverySpi;
import org.apache.ignite.spi.discovery.tcp.ipfinder.vm.TcpDiscoveryVmIpFinder;

/** One Ignite server, whose cache of accounts is set up by the environment. */
final class Server {
  private Server() {}

  /** The arguments are all the servers. */
  public static void main(String[] servers) {
    var accounts = new CacheConfiguration<Integer, Integer>("accounts")
        .setAtomicityMode(CacheAtomicityMode.valueOf(System.getenv("ATOMICITY")))
        .setBackups(Integer.parseInt(System.getenv("BACKUPS")))
        .setWriteSynchronizationMode(CacheWriteSynchronizationMode.FULL_SYNC)
        .setAffinity(new RendezvousAffinityFunction(false, 32));
    var region = new DataRegionConfiguration().setInitialSize(20 << 20).setMaxSize(20 << 20);
    var finder = new TcpDiscoveryVmIpFinder().setAddresses(List.of(servers));
    Ignition.start(new IgniteConfiguration()
        .setConsistentId(System.getenv("HOSTNAME"))
        .setWorkDirectory("/data")
        .setMetricsLogFrequency(0)
        .setConnectorConfiguration(null)
        .setDiscoverySpi(new TcpDiscoverySpi().setIpFinder(finder))
        .setDataStorageConfiguration(
            new DataStorageConfiguration().setDefaultDataRegionConfiguration(region))
        .setCacheConfiguration(accounts));
  }
}
