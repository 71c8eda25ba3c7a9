package example;

import org.apache.ignite.Ignition;
import org.apache.ignite.client.ClientCache;
import org.apache.ignite.client.ClientException;
import org.apache.ignite.client.IgniteClient;
import org.apache.ignite.configuration.ClientConfiguration;

/** Files statements of 256 KiB through the server on this node, and reads them back. */
final class Filing {
  private static final int BYTES = 256 << 10;

  private Filing() {}

  /** The argument is how many. */
  public static void main(String[] arguments) {
    int count = Integer.parseInt(arguments[0]);
    var configuration = new ClientConfiguration().setAddresses("localhost")
        .setPartitionAwarenessEnabled(false).setClusterDiscoveryEnabled(false);
    try (IgniteClient client = Ignition.startClient(configuration)) {
      ClientCache<Integer, String> statements = client.cache("statements");
      for (int number = 0; number < count; number++) {
        statements.put(number, text(number));
      }
      int whole = 0;
      for (int number = 0; number < count; number++) {
        whole += text(number).equals(statements.get(number)) ? 1 : 0;
      }
      System.out.println("filed " + whole);
    } catch (ClientException refused) {
      System.out.println("refused: " + refused.getMessage());
    }
  }

  private static String text(int number) {
    return String.format("%08d", number).repeat(BYTES / 8);
  }
}
