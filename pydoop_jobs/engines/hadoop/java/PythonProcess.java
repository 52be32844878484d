package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;

/**
 * A task attempt's Python process, and the private folder that holds its secret, log and report.
 */
final class PythonProcess implements AutoCloseable {
  private final Configuration conf;
  private final Path folder;
  Process process; // Null until Python has started.

  PythonProcess(Configuration conf) throws IOException {
    this.conf = conf;
    folder =
        Files.createTempDirectory(
            Paths.get(conf.getRaw("pydoop.jobs.scratch")).toAbsolutePath(), "attempt-");
  }

  void start(int port, byte[] secret) throws IOException {
    Files.write(folder.resolve("secret"), secret);
    String server = conf.getRaw("pydoop.jobs.fork.server");
    process = server == null ? execute() : new ForkedProcess(server, folder, port);
    try (OutputStream input = process.getOutputStream()) {
      input.write((port + "\n").getBytes(UTF_8));
    }
  }

  private Process execute() throws IOException {
    requireClientsProcessor();
    ProcessBuilder builder =
        new ProcessBuilder()
            .redirectErrorStream(true)
            .redirectOutput(folder.resolve("log").toFile());
    List<String> path = new ArrayList<>();
    for (String entry : conf.getRaw("pydoop.jobs.python.path").split("\n")) {
      path.add(Paths.get(entry).toAbsolutePath().toString());
    }
    Map<String, String> env = builder.environment();
    conf.getPropsWithPrefix("pydoop.jobs.env.").forEach(env::putIfAbsent);
    env.put(
        // This overrides the node's value.
        "PYTHONHASHSEED", conf.getRaw("pydoop.jobs.env.PYTHONHASHSEED"));
    env.put("PYDOOP_JOBS_PATH", String.join(":", path));
    env.put("JAVA_HOME", System.getProperty("java.home")); // For pydoop.hdfs.
    env.put("PYDOOP_JOBS_ATTEMPT", folder.toString());
    env.put("PYDOOP_JOBS_CLASS_PATH", System.getProperty("java.class.path"));
    String[] pythons = conf.getRaw("pydoop.jobs.python").split("\n");
    String cause = "";
    for (String python : pythons) {
      try {
        return builder
            .command(python, "-u", "-X", "utf8", "-c", conf.getRaw("pydoop.jobs.python.bootstrap"))
            .start();
      } catch (IOException failure) {
        cause = failure.getMessage();
      }
    }
    throw refusal("cannot start " + String.join(" or ", pythons) + ": " + cause);
  }

  /**
   * Fails if this node's processor differs from the client's, for which Pydoop, Arrow and our C++
   * were built.
   */
  private void requireClientsProcessor() throws IOException {
    String own = System.getProperty("os.arch").replace("amd64", "x86_64");
    String clients = conf.get("pydoop.jobs.processor");
    if (!own.equals(clients)) {
      throw refusal(
          String.format(
              "the nodes' processors are %s, and the job was built on %s: submit it from a machine"
                  + " with the nodes' kind, such as the cluster's login node",
              own, clients));
    }
  }

  private IOException refusal(String report) throws IOException {
    Files.write(folder.resolve("report"), report.getBytes(UTF_8));
    return new IOException("Python did not start");
  }

  /**
   * Returns the ids of the Python process and its descendants. Python writes its id to its folder
   * as it starts.
   */
  private List<String> family() {
    Optional<Integer> id = ForkedProcess.numberIn(folder.resolve("pid"));
    return id.isPresent() && process.isAlive()
        ? Processes.family(id.get().toString())
        : new ArrayList<>();
  }

  /** Returns the CPU time of Python and its descendants. Any change means that they are at work. */
  long cpuTicks() {
    return family().stream().mapToLong(Processes::cpuTicks).sum();
  }

  /** Returns how many bytes the task's scripts have printed. */
  long printedBytes() {
    File[] files = folder.toFile().listFiles((parent, name) -> name.startsWith("printed-"));
    return files == null ? 0 : Stream.of(files).mapToLong(File::length).sum();
  }

  /** Ends the process. SIGTERM comes first, so that the worker can log where it was. */
  void end() {
    if (process == null || !process.isAlive()) {
      return;
    }
    List<String> family = family();
    Processes.signal("TERM", family);
    waitBriefly();
    Processes.signal("KILL", family);
    process.destroyForcibly();
  }

  boolean waitBriefly() {
    try {
      return process.waitFor(1, TimeUnit.SECONDS);
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  /** Returns the last `limit` bytes of a file in the task's folder. */
  String tail(String name, int limit) throws IOException {
    if (!Files.exists(folder.resolve(name))) {
      return "";
    }
    try (RandomAccessFile file = new RandomAccessFile(folder.resolve(name).toFile(), "r")) {
      byte[] end = new byte[(int) Math.min(limit, file.length())];
      file.seek(file.length() - end.length);
      file.readFully(end);
      return (end.length < file.length() ? "[…]\n" : "") + new String(end, UTF_8);
    }
  }

  @Override
  public void close() {
    end();
    FileUtil.fullyDelete(folder.toFile());
  }
}
