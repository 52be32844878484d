package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;

/**
 * Tells the client where a task is stuck when it stays at one record. YARN shows a client no task's
 * status, so there the message is left in a file beside the step's output. A failure to write it
 * never fails the job.
 */
final class Stall implements AutoCloseable {
  private static final long FILE_MS = 4000;

  private final Attempt attempt;
  private String reported = "";
  private long written;

  Stall(Attempt attempt) {
    this.attempt = attempt;
  }

  private static Path folder(Configuration conf) {
    return Places.of(conf.getRaw("pydoop.jobs.output") + ".stalls");
  }

  void note(String place) {
    if (place.equals(reported)
        || (!Events.inDriver && System.currentTimeMillis() - written < FILE_MS)) {
      return;
    }
    reported = place;
    if (Events.inDriver) {
      Events.send("at", attempt.id, place);
      return;
    }
    written = System.currentTimeMillis();
    Path file = new Path(folder(attempt.conf), attempt.id);
    try (OutputStream out = file.getFileSystem(attempt.conf).create(file)) {
      out.write(place.getBytes(UTF_8));
    } catch (IOException failure) {
      failure.printStackTrace();
    }
  }

  @Override
  public void close() {
    written = 0;
    note(reported.isEmpty() ? "" : "0 ");
  }

  static void passOn(Configuration conf) {
    try {
      FileSystem files = folder(conf).getFileSystem(conf);
      for (FileStatus file : files.listStatus(folder(conf))) {
        try (FSDataInputStream in = files.open(file.getPath())) {
          Events.send(
              "at", file.getPath().getName(), new String(IOUtils.readFullyToByteArray(in), UTF_8));
        }
      }
    } catch (IOException none) {
      // No task has stalled, or one is rewriting its file.
    }
  }
}
