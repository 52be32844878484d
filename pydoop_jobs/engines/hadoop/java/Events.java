package pydoopjobs;

import java.io.PrintStream;
import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;

/** Lines for driver.py: a marker, a kind, and URL-encoded fields. */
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

  /** On YARN the line travels as the attempt's diagnostics, so it needs no logs. */
  static String taskFailure(String[] fields) {
    String line = line("task-failed", (Object[]) fields);
    if (inDriver) {
      client.println(line);
    }
    return line;
  }
}
