package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/**
 * A driver that stays warm, and serves one client after another. It ends with the sandbox's HDFS,
 * and after any job that did not succeed. Arguments: the sandbox's `run` folder, and a build hash.
 */
public final class WarmDriver {
  // Kept in a field, since a garbage-collected channel drops its lock.
  private static FileChannel alive;

  private WarmDriver() {}

  public static void main(String[] args) {
    Path run = Paths.get(args[0]);
    try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      alive = FileChannel.open(run.resolve("engine.lock"), CREATE, WRITE);
      alive.lock();
      // Only owner_only.c keeps other accounts out, and the loader merely warns if it is missing.
      if (!new String(Files.readAllBytes(Paths.get("/proc/self/maps")), UTF_8)
          .contains("owner_only.so")) {
        return;
      }
      new Thread(() -> endWith(run.resolve("hdfs.lock"))).start();
      Files.write(
          run.resolve("engine.partial"), (server.getLocalPort() + " " + args[1]).getBytes(UTF_8));
      Files.move(run.resolve("engine.partial"), run.resolve("engine.ready"), ATOMIC_MOVE);
      while (true) {
        try (Socket client = server.accept()) {
          client.setTcpNoDelay(true);
          Events.client = new PrintStream(client.getOutputStream(), true, "UTF-8");
          Events.send("ready");
          if (!Driver.serve(client.getInputStream())) {
            Driver.halt();
          }
        }
        DefaultMetricsSystem.shutdown(); // The local runner leaves each job's metrics registered.
        System.gc(); // This gives a large job's memory back to the system.
      }
    } catch (IOException failure) {
      failure.printStackTrace();
    } finally {
      Driver.halt();
    }
  }

  private static void endWith(Path lock) {
    try (FileChannel hdfs = FileChannel.open(lock, WRITE)) {
      hdfs.lock();
    } catch (IOException failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }
}
