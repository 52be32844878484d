package pydoopjobs;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.Path;

/**
 * Converts paths to and from the form that our Python uses: no escapes, and a scheme only for a
 * path on another file system.
 */
final class Places {
  private static final Pattern ELSEWHERE = Pattern.compile("(?s)([a-z][a-z0-9+.-]+)://([^/]*)(.*)");

  private Places() {}

  static Path of(String name) {
    Matcher parts = ELSEWHERE.matcher(name);
    if (!parts.matches()) {
      return new Path(null, null, name);
    }
    return new Path(
        parts.group(1), parts.group(2), parts.group(3).isEmpty() ? "/" : parts.group(3));
  }
}
