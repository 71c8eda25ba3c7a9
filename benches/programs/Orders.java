import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Formats, parses, sorts and groups orders. */
final class Orders {
  private static final Pattern LINE = Pattern.compile("(\\w+) buys (\\d+)");

  private record Order(String customer, int amount) {}

  private Orders() {}

  private static int round(long state) {
    List<Order> orders = new ArrayList<>();
    for (int i = 0; i < 20_000; i++) {
      state = state * 48271 % 2147483647;
      Matcher match = LINE.matcher("c" + state % 997 + " buys " + state % 10007);
      if (match.matches()) {
        orders.add(new Order(match.group(1), Integer.parseInt(match.group(2))));
      }
    }
    orders.sort(Comparator.comparingInt(Order::amount).thenComparing(Order::customer));
    Map<String, Integer> totals = new TreeMap<>();
    orders.forEach(order -> totals.merge(order.customer(), order.amount(), Integer::sum));
    return totals.toString().hashCode();
  }

  /** The argument is the number of rounds. */
  public static void main(String[] arguments) {
    int sum = 0;
    for (int seed = 1; seed <= Integer.parseInt(arguments[0]); seed++) {
      sum += round(seed);
    }
    System.out.println(sum);
  }
}
