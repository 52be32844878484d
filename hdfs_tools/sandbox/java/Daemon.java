package pydoopjobs.sandbox;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/**
 * The base class of each JVM of the sandbox. The JVM holds NAME.lock while it lives. Once it
 * serves, it writes NAME.ready, with a line for each address that users need.
 */
abstract class Daemon {
  final Path home;
  private final String name;
  private FileChannel alive; // Kept in a field, since a garbage-collected channel drops its lock.

  Daemon(String name, String home) {
    this.name = name;
    this.home = Path.of(home);
  }

  /**
   * Starts the servers, publishes the settings by which clients find them, and returns the
   * addresses.
   */
  abstract List<String> start() throws Exception;

  /** Waits until the daemon should stop, which by default is when HDFS has ended. */
  void waitUntilUnneeded() throws Exception {
    try (FileChannel hdfs = open("hdfs.lock")) {
      hdfs.lock();
    }
  }

  final void run() {
    try {
      alive = open(name + ".lock");
      if (alive.tryLock() == null) {
        return;
      }
      checkGuard();
      DefaultMetricsSystem.setMiniClusterMode(true);
      Path addresses = Files.write(home.resolve("run/" + name + ".addresses"), start());
      Files.move(addresses, home.resolve("run/" + name + ".ready"), ATOMIC_MOVE);
      waitUntilUnneeded();
    } catch (Throwable failure) {
      failure.printStackTrace();
      boolean isWrapped = failure instanceof InvocationTargetException;
      System.err.println("Cause: " + (isWrapped ? failure.getCause() : failure));
      System.exit(1);
    }
    System.exit(0);
  }

  final void publish(String fileName, Map<String, String> settings) throws IOException {
    Path file = home.resolve("conf/" + fileName);
    Configuration all = new Configuration(false);
    if (Files.exists(file)) {
      all.addResource(file.toUri().toURL());
    }
    settings.forEach(all::set);
    Path partial = home.resolve("run/" + name + ".xml");
    try (OutputStream out = Files.newOutputStream(partial)) {
      all.writeXml(out);
    }
    Files.move(partial, file, ATOMIC_MOVE);
  }

  final FileChannel open(String lockName) throws IOException {
    return FileChannel.open(home.resolve("run/" + lockName), CREATE, WRITE);
  }

  /**
   * Checks that owner_only.c is loaded, since the loader only warns if it cannot preload a library.
   */
  @SuppressWarnings("try")
  private static void checkGuard() throws IOException {
    try (ServerSocket server = new ServerSocket(0);
        Socket client = new Socket()) {
      if (!new String(Files.readAllBytes(Path.of("/proc/self/maps"))).contains("owner_only.so")) {
        throw new IOException("the library that keeps other accounts out was not loaded");
      }
      server.setSoTimeout(5000);
      client.connect(
          new InetSocketAddress(InetAddress.getLoopbackAddress(), server.getLocalPort()));
      try {
        server.accept().close();
      } catch (IOException refused) {
        throw new IOException(
            "this kernel does not say who owns a socket, by inet_diag or /proc/net/tcp");
      }
    }
  }
}
