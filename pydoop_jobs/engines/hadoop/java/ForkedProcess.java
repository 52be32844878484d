package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/**
 * A task process that worker/fork_server.py forked. The server writes the process's id and exit
 * status to the task's folder.
 */
final class ForkedProcess extends Process {
  private final Path folder;

  ForkedProcess(String fifo, Path folder, int port) throws IOException {
    this.folder = folder;
    try (RandomAccessFile requests =
        new RandomAccessFile(fifo, "rw")) { // This mode never waits for a reader.
      requests.write(
          (port + " " + new BigInteger(folder.toString().getBytes(UTF_8)).toString(16) + "\n")
              .getBytes(UTF_8));
    }
  }

  /** Returns the number in a file, or nothing if the file has not appeared yet. */
  static Optional<Integer> numberIn(Path file) {
    try {
      return Files.exists(file)
          ? Optional.of(Integer.valueOf(new String(Files.readAllBytes(file), UTF_8)))
          : Optional.empty();
    } catch (IOException removed) {
      return Optional.empty();
    }
  }

  @Override
  public boolean isAlive() {
    return Files.exists(folder) && !Files.exists(folder.resolve("status"));
  }

  @Override
  public int exitValue() {
    return numberIn(folder.resolve("status")).orElse(0);
  }

  @Override
  public boolean waitFor(long time, TimeUnit unit) throws InterruptedException {
    long deadline = System.nanoTime() + unit.toNanos(time);
    for (long pause = 1;
        isAlive() && System.nanoTime() < deadline;
        pause = Math.min(2 * pause, 50)) {
      Thread.sleep(pause);
    }
    return !isAlive();
  }

  @Override
  public int waitFor() throws InterruptedException {
    waitFor(Long.MAX_VALUE / 2, TimeUnit.NANOSECONDS);
    return exitValue();
  }

  /**
   * Does nothing. PythonProcess signals the process by id, and the fork server ends any that are
   * left.
   */
  @Override
  public void destroy() {}

  @Override
  public OutputStream getOutputStream() {
    return new ByteArrayOutputStream();
  }

  @Override
  public InputStream getInputStream() {
    return new ByteArrayInputStream(new byte[0]);
  }

  @Override
  public InputStream getErrorStream() {
    return new ByteArrayInputStream(new byte[0]);
  }
}
