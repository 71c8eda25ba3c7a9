import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/** Starts a ZooKeeper server on loopback, and ends once that has served one write. */
final class Start {
  private Start() {}

  /** The server's files go in a new folder, in the current one. */
  public static void main(String[] arguments) throws Exception {
    File data = Files.createTempDirectory(Path.of("."), "data").toFile();
    InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    ServerCnxnFactory factory = ServerCnxnFactory.createFactory(address, 10);
    factory.startup(new ZooKeeperServer(data, data, 2000));
    ZooKeeper client = new ZooKeeper("127.0.0.1:" + factory.getLocalPort(), 30_000, event -> {});
    System.out.println(
        client.create("/up", new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT));
    Runtime.getRuntime().halt(0);
  }
}
