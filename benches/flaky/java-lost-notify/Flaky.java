import java.util.concurrent.TimeUnit;

/** A reader looks at the mailbox before it takes the lock, and may then miss the only notice. */
public class Flaky {
  static final boolean MENDED = System.getenv("MENDED") != null;

  static class Mailbox {
    volatile String letter;

    synchronized void put(String text) {
      letter = text;
      notifyAll();
    }

    void take() {
      if (letter != null) {
        return;
      }
      synchronized (this) {
        try {
          if (!MENDED || letter == null) {
            wait();
          }
        } catch (InterruptedException e) {
          Thread.currentThread().interrupt();
        }
      }
    }
  }

  static boolean test() throws InterruptedException {
    Mailbox mailbox = new Mailbox();
    return finish(mailbox::take, () -> mailbox.put("hello"));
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
