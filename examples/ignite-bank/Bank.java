package example;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Objects;
import java.util.Random;
import java.util.TreeSet;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.ignite.Ignition;
import org.apache.ignite.client.ClientCache;
import org.apache.ignite.client.ClientException;
import org.apache.ignite.client.ClientTransaction;
import org.apache.ignite.client.IgniteClient;
import org.apache.ignite.cluster.ClusterState;
import org.apache.ignite.configuration.ClientConfiguration;
import org.apache.ignite.transactions.TransactionConcurrency;
import org.apache.ignite.transactions.TransactionIsolation;

/** Accounts that hold 1000 in all, tellers that move money between them, and an audit. */
final class Bank {
  private static final int ACCOUNTS = Integer.parseInt(System.getenv("ACCOUNTS"));
  private static final int OPENING_BALANCE = 1000 / ACCOUNTS;
  private static final int SERVERS = Integer.parseInt(System.getenv("SERVERS"));
  private static final int TELLERS = 3;
  private static final boolean IS_ATOMIC = System.getenv("ATOMICITY").equals("ATOMIC");

  private final IgniteClient client;
  private final ClientCache<Integer, Integer> accounts;
  // An audit stops the tellers, so that it is sound on an ATOMIC cache too.
  private final ReadWriteLock doors = new ReentrantReadWriteLock(true);

  private Bank(IgniteClient client) {
    this.client = client;
    accounts = client.cache("accounts");
  }

  private static void report(String json) {
    try {
      Path path = Path.of(System.getenv("ANTITHESIS_OUTPUT_DIR"), "sdk.jsonl");
      Files.writeString(path, json + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    } catch (IOException cause) {
      throw new UncheckedIOException(cause);
    }
  }

  private int balance(int account) {
    return Objects.requireNonNullElse(accounts.get(account), 0);
  }

  private void move(int from, int to, int amount) {
    int source = balance(from);
    int target = balance(to);
    if (from != to && source >= amount) {
      accounts.put(from, source - amount);
      accounts.put(to, target + amount);
    }
  }

  private void transfer(int from, int to, int amount) {
    if (IS_ATOMIC) {
      move(from, to, amount);
      return;
    }
    var concurrency = TransactionConcurrency.valueOf(System.getenv("CONCURRENCY"));
    var isolation = TransactionIsolation.valueOf(System.getenv("ISOLATION"));
    try (ClientTransaction transaction = client.transactions().txStart(concurrency, isolation)) {
      move(from, to, amount);
      transaction.commit();
    }
  }

  /** Tellers start together on each tick, so that they meet. */
  private void serve() {
    Random random = new Random();
    while (true) {
      pause(250 - System.currentTimeMillis() % 250);
      doors.readLock().lock();
      try {
        int amount = 1 + random.nextInt(OPENING_BALANCE / 5);
        transfer(random.nextInt(ACCOUNTS), random.nextInt(ACCOUNTS), amount);
      } catch (ClientException refused) {
        // A conflict or an outage is no loss.
        continue;
      } finally {
        doors.readLock().unlock();
      }
    }
  }

  private int sum() {
    var all = IntStream.range(0, ACCOUNTS).boxed().collect(Collectors.toCollection(TreeSet::new));
    return accounts.getAll(all).values().stream().mapToInt(Integer::intValue).sum();
  }

  /** A transfer whose answer was lost may still be under way, so the sum needs a transaction. */
  private int total() {
    if (IS_ATOMIC) {
      return sum();
    }
    try (ClientTransaction transaction = client.transactions()
        .txStart(TransactionConcurrency.OPTIMISTIC, TransactionIsolation.SERIALIZABLE)) {
      int total = sum();
      transaction.commit();
      return total;
    }
  }

  private void audit() {
    doors.writeLock().lock();
    try {
      int total = total();
      int servers = client.cluster().forServers().nodes().size();
      report("{\"antithesis_assert\": {\"message\": \"the total stays 1000\", \"display_type\": "
          + "\"Always\", \"condition\": " + (total == 1000) + ", \"details\": " + total + "}}");
      System.out.println("audited with " + servers + " servers: " + total);
    } catch (ClientException outage) {
      System.out.println("no audit: " + outage.getMessage());
    } finally {
      doors.writeLock().unlock();
    }
  }

  private static void pause(long milliseconds) {
    try {
      Thread.sleep(milliseconds);
    } catch (InterruptedException cause) {
      throw new IllegalStateException(cause);
    }
  }

  private static IgniteClient connect(String[] servers) {
    var configuration = new ClientConfiguration().setAddresses(servers)
        .setHandshakeTimeout(5000).setRequestTimeout(5000)
        .setPartitionAwarenessEnabled(false).setClusterDiscoveryEnabled(false);
    while (true) {
      pause(1000);
      try {
        IgniteClient client = Ignition.startClient(configuration);
        if (client.cluster().forServers().nodes().size() == SERVERS) {
          // With persistence, a cluster waits to be told that it is whole.
          client.cluster().state(ClusterState.ACTIVE);
          return client;
        }
        client.close();
      } catch (ClientException early) {
        continue;
      }
    }
  }

  /** The arguments are the servers that it may talk to. */
  public static void main(String[] servers) {
    Bank bank = new Bank(connect(servers));
    // A server that has just joined may still be taking its share of the partitions.
    pause(3000);
    IntStream.range(0, ACCOUNTS).forEach(account -> bank.accounts.put(account, OPENING_BALANCE));
    report("{\"antithesis_setup\": {\"status\": \"complete\"}}");
    IntStream.range(0, TELLERS).forEach(teller -> new Thread(bank::serve).start());
    while (true) {
      pause(1000);
      bank.audit();
    }
  }
}
