package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;

/** A task attempt's Python, and the private folder that holds its secret, its log and its report. */
final class PythonProcess implements AutoCloseable {
  /** Those that were started ahead of their tasks, by the kind of task. */
  private static final Map<String, Queue<PythonProcess>> EARLY =
      Map.of("map", new ConcurrentLinkedQueue<>(), "reduce", new ConcurrentLinkedQueue<>());

  private final Path folder;
  Process process; // Null if it could not start.

  /** For tasks that will run in this JVM. */
  static void startEarly(Properties step) throws IOException {
    for (String kind : List.of("map", "reduce")) {
      String early = "pydoop.jobs.early." + kind;
      for (int left = Integer.parseInt(step.getProperty(early, "0")); left > 0; left--) {
        EARLY.get(kind).add(new PythonProcess(step::getProperty, step.getProperty(early + ".import", "")));
      }
    }
  }

  static PythonProcess forTask(String kind, Configuration conf) throws IOException {
    PythonProcess early = EARLY.get(kind).poll();
    return early != null ? early : new PythonProcess(conf::getRaw, "");
  }

  private PythonProcess(UnaryOperator<String> setting, String moduleToImport) throws IOException {
    Path scratch = Path.of(setting.apply("pydoop.jobs.scratch")).toAbsolutePath();
    folder = Files.createTempDirectory(scratch, "attempt-");
    ProcessBuilder builder =
        new ProcessBuilder().redirectErrorStream(true).redirectOutput(folder.resolve("log").toFile());
    List<String> path = new ArrayList<>();
    for (String entry : setting.apply("pydoop.jobs.python.path").split("\n")) {
      path.add(Path.of(entry).toAbsolutePath().toString());
    }
    Map<String, String> env = builder.environment();
    env.put("PYDOOP_JOBS_PATH", String.join(":", path));
    env.put("JAVA_HOME", System.getProperty("java.home")); // For pydoop.hdfs.
    env.put("PYDOOP_JOBS_ATTEMPT", folder.toString());
    env.put("PYDOOP_JOBS_CLASS_PATH", System.getProperty("java.class.path"));
    // A task has one core. Page faults are a fifth of its time unless large pages are used and kept.
    env.putIfAbsent("OPENBLAS_NUM_THREADS", "1");
    env.putIfAbsent("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    env.putIfAbsent("MIMALLOC_PURGE_DELAY", "-1");
    String[] pythons = setting.apply("pydoop.jobs.python").split("\n");
    String bootstrap = setting.apply("pydoop.jobs.python.bootstrap");
    String cause = "";
    for (String python : pythons) {
      try {
        process = builder.command(python, "-u", "-X", "utf8", "-c", bootstrap, moduleToImport).start();
        return;
      } catch (IOException failure) {
        cause = failure.getMessage();
      }
    }
    String message = "cannot start " + String.join(" or ", pythons) + ": " + cause;
    Files.writeString(folder.resolve("report"), message);
  }

  void invite(int port, byte[] secret) throws IOException {
    if (process == null) {
      throw new IOException("Python did not start");
    }
    Files.write(folder.resolve("secret"), secret);
    try (OutputStream input = process.getOutputStream()) {
      input.write((port + "\n").getBytes(UTF_8));
    }
  }

  /** Of the process and those that it started. Any change means that they are at work. */
  long cpuMillis() {
    return Stream.concat(Stream.of(process.toHandle()), process.descendants())
        .mapToLong(each -> each.info().totalCpuDuration().orElse(Duration.ZERO).toMillis())
        .sum();
  }

  /** SIGTERM first, on which the worker logs where it was. */
  void end() {
    if (process == null || !process.isAlive()) {
      return;
    }
    List<ProcessHandle> helpers = process.descendants().collect(Collectors.toList());
    process.destroy();
    waitBriefly();
    process.destroyForcibly();
    helpers.forEach(ProcessHandle::destroyForcibly);
  }

  boolean waitBriefly() {
    try {
      return process.waitFor(1, TimeUnit.SECONDS);
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  /** The end of one of the folder's files. */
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
