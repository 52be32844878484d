package pydoopjobs;

import java.io.PrintStream;
import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;

/** Writes the lines that driver.py reads: a marker, a kind, and URL-encoded fields. */
final class Events {
  static final String MARKER = "pydoop-jobs|";

  /** Under the local runner tasks share the driver's JVM, and can report at once. */
  static volatile boolean inDriver;

  static volatile PrintStream client = System.out;

  private Events() {}

  static String line(String kind, Object... fields) {
    StringBuilder line = new StringBuilder(MARKER).append(kind);
    for (Object field : fields) {
      line.append('|').append(encoded(String.valueOf(field)));
    }
    return line.toString();
  }

  private static String encoded(String field) {
    try {
      return URLEncoder.encode(field, "UTF-8");
    } catch (UnsupportedEncodingException impossible) {
      throw new AssertionError(impossible);
    }
  }

  static void send(String kind, Object... fields) {
    client.println(line(kind, fields));
  }

  /**
   * Returns the line that reports a task's failure. On YARN it travels as the attempt's
   * diagnostics, so no log is needed.
   */
  static String taskFailure(String[] fields) {
    String line = line("task-failed", (Object[]) fields);
    if (inDriver) {
      client.println(line);
    }
    return line;
  }
}
