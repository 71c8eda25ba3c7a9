package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.antithesis.sdk.Assert;
import com.antithesis.sdk.Random;
import java.io.IOException;
import java.net.Socket;

/** Watches the ledger's total for a while. */
final class Auditor {
  private Auditor() {}

  private static long total() throws IOException {
    try (Socket socket = new Socket("server", 7000)) {
      socket.getOutputStream().write("total\n".getBytes(UTF_8));
      return Long.parseLong(new String(socket.getInputStream().readAllBytes(), UTF_8).trim());
    }
  }

  /** Takes no arguments. */
  public static void main(String[] arguments) throws InterruptedException {
    long highest = 0;
    for (int round = 0; round < 20; round++) {
      Thread.sleep(Math.floorMod(Random.getRandom(), 1000));
      try {
        long total = total();
        Assert.always(total >= highest, "the total never falls", null);
        highest = total;
      } catch (IOException | NumberFormatException outage) {
        Assert.reachable("an audit meets an outage", null);
      }
    }
  }
}
