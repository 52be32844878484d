package pydoopjobs.sandbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Redirects YARN's links for finished jobs to the history server. That server may start later, and
 * on any port, and its usual port may be another account's. So the links name a port that YARN
 * holds.
 */
final class HistoryLinks {
  private static final String NOT_RUNNING =
      "The job history server is not running. Start it with\n\n"
          + "    mapred --daemon start historyserver\n\nand load this page again.\n";

  private HistoryLinks() {}

  /** Starts to redirect to the server that `ready` describes, and returns our host and port. */
  static String serve(Path ready) throws IOException {
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/", exchange -> redirect(exchange, ready));
    server.start();
    return "localhost:" + server.getAddress().getPort();
  }

  private static void redirect(HttpExchange exchange, Path ready) throws IOException {
    try (exchange) {
      if (Files.exists(ready)) {
        String pages = Files.readString(ready).strip().split("\t")[1];
        String query = exchange.getRequestURI().getRawQuery();
        String page = exchange.getRequestURI().getRawPath() + (query == null ? "" : "?" + query);
        exchange.getResponseHeaders().set("Location", pages + page);
        exchange.sendResponseHeaders(302, -1);
        return;
      }
      byte[] text = NOT_RUNNING.getBytes(UTF_8);
      exchange.getResponseHeaders().set("Content-Type", "text/plain; charset=utf-8");
      exchange.sendResponseHeaders(503, text.length);
      exchange.getResponseBody().write(text);
    }
  }
}
