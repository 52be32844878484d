package pydoopjobs;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Inspects and signals Linux processes by id. Java 8, which clusters still run, has no
 * ProcessHandle.
 */
final class Processes {
  // These are positions among the fields that follow the name in /proc/ID/stat.
  private static final int PARENT = 1;
  private static final int USER_TICKS = 11;
  private static final int SYSTEM_TICKS = 12;

  private Processes() {}

  static String ownId() throws IOException {
    return Files.readSymbolicLink(Paths.get("/proc/self")).toString();
  }

  /** Returns the fields of /proc/ID/stat after the name, or null if the process has ended. */
  private static String[] stat(String id) {
    try {
      String line = new String(Files.readAllBytes(Paths.get("/proc", id, "stat")), ISO_8859_1);
      return line.isEmpty() ? null : line.substring(line.lastIndexOf(')') + 2).split(" ");
    } catch (IOException ended) {
      return null;
    }
  }

  /** Returns the id of the process, and then the ids of all its descendants. */
  static List<String> family(String id) {
    Map<String, List<String>> children = new HashMap<>();
    for (String each : new File("/proc").list((folder, name) -> name.matches("\\d+"))) {
      String[] stat = stat(each);
      if (stat != null) {
        children.computeIfAbsent(stat[PARENT], parent -> new ArrayList<>()).add(each);
      }
    }
    List<String> family = new ArrayList<>();
    family.add(id);
    for (int at = 0; at < family.size(); at++) {
      family.addAll(children.getOrDefault(family.get(at), new ArrayList<>()));
    }
    return family;
  }

  static long cpuTicks(String id) {
    String[] stat = stat(id);
    return stat == null ? 0 : Long.parseLong(stat[USER_TICKS]) + Long.parseLong(stat[SYSTEM_TICKS]);
  }

  /** Sends a signal such as TERM to some processes, skipping those that have ended. */
  static void signal(String signal, List<String> ids) {
    if (ids.isEmpty()) {
      return;
    }
    String command = "kill -s " + signal + " " + String.join(" ", ids);
    try {
      new ProcessBuilder("/bin/sh", "-c", command).start().waitFor();
    } catch (IOException failure) {
      failure.printStackTrace();
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
