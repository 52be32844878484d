package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;

/** A task attempt's Python, and the private folder that holds its secret, its log and its report. */
final class PythonProcess implements AutoCloseable {
  final Path folder;
  Process process;

  PythonProcess(Configuration conf) throws IOException {
    Path scratch = Path.of(conf.getRaw("pydoop.jobs.scratch")).toAbsolutePath();
    folder = Files.createTempDirectory(scratch, "attempt-");
  }

  void start(Configuration conf, int port, byte[] secret) throws IOException {
    Files.write(folder.resolve("secret"), secret);
    ProcessBuilder builder =
        new ProcessBuilder()
            .redirectInput(new File("/dev/null"))
            .redirectErrorStream(true)
            .redirectOutput(folder.resolve("log").toFile());
    List<String> path = new ArrayList<>();
    for (String entry : conf.getRaw("pydoop.jobs.python.path").split("\n")) {
      path.add(Path.of(entry).toAbsolutePath().toString());
    }
    Map<String, String> env = builder.environment();
    env.put("PYTHONPATH", String.join(":", path));
    // Pipes' own names have dots, which dash would drop if the Python is a wrapper script.
    env.put("PYDOOP_JOBS_PORT", Integer.toString(port));
    env.put("PYDOOP_JOBS_ATTEMPT", folder.toString());
    env.put("PYDOOP_JOBS_CLASS_PATH", System.getProperty("java.class.path"));
    String[] pythons = conf.getRaw("pydoop.jobs.python").split("\n");
    String bootstrap = conf.getRaw("pydoop.jobs.python.bootstrap");
    IOException cause = null;
    for (String python : pythons) {
      try {
        process = builder.command(python, "-u", "-X", "utf8", "-c", bootstrap).start();
        return;
      } catch (IOException failure) {
        cause = failure;
      }
    }
    String message = "cannot start " + String.join(" or ", pythons) + ": " + cause.getMessage();
    Files.writeString(folder.resolve("report"), message);
    throw cause;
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
