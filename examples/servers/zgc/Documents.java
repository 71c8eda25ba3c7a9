import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Keeps documents on the heap, and has the collector move them now and then. */
public final class Documents {
  private static final Map<String, byte[]> DOCUMENTS = new ConcurrentHashMap<>();

  /** Serves on port 8080. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
    server.createContext("/", Documents::answer);
    server.start();
    while (true) {
      Thread.sleep(1000);
      System.gc();
    }
  }

  private static void answer(HttpExchange exchange) throws IOException {
    try (exchange) {
      String name = exchange.getRequestURI().getPath();
      if (exchange.getRequestMethod().equals("PUT")) {
        DOCUMENTS.put(name, exchange.getRequestBody().readAllBytes());
      }
      byte[] document = DOCUMENTS.get(name);
      if (document == null) {
        exchange.sendResponseHeaders(404, -1);
        return;
      }
      exchange.sendResponseHeaders(200, document.length + 1);
      exchange.getResponseBody().write(document);
      exchange.getResponseBody().write('\n');
    }
  }
}
