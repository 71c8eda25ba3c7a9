import java.util.concurrent.TimeUnit;

/** Two transfers take the locks of their accounts in opposite orders. */
public class Flaky {
  static final boolean MENDED = System.getenv("MENDED") != null;

  static class Account {
    final int id;
    int balance = 10;

    Account(int id) {
      this.id = id;
    }

    void pay(Account other) {
      boolean swaps = MENDED && other.id < id;
      synchronized (swaps ? other : this) {
        synchronized (swaps ? this : other) {
          balance--;
          other.balance++;
        }
      }
    }
  }

  static boolean test() throws InterruptedException {
    Account one = new Account(1);
    Account two = new Account(2);
    return finish(() -> one.pay(two), () -> two.pay(one));
  }

  static boolean finish(Runnable... tasks) throws InterruptedException {
    Thread[] threads = new Thread[tasks.length];
    for (int i = 0; i < tasks.length; i++) {
      threads[i] = new Thread(tasks[i]);
      threads[i].setDaemon(true);
      threads[i].start();
    }
    for (Thread thread : threads) {
      TimeUnit.SECONDS.timedJoin(thread, 5);
      if (thread.isAlive()) {
        return false;
      }
    }
    return true;
  }

  /** Runs the test as often as the argument says, and prints TAP. */
  public static void main(String[] arguments) throws InterruptedException {
    int rounds = Integer.parseInt(arguments[0]);
    int failures = 0;
    System.out.println("TAP version 13");
    for (int round = 1; round <= rounds; round++) {
      boolean passed = test();
      failures += passed ? 0 : 1;
      System.out.println((passed ? "ok " : "not ok ") + round + " - the threads finish");
    }
    System.exit(Math.min(failures, 1));
  }
}
