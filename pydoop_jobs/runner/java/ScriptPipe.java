package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.io.BinaryComparable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.UTF8ByteArrayUtils;

/**
 * Gives records to a script as lines, and cuts the lines that it prints into records.
 *
 * <p>Where only scripts see the values, equal lines are shuffled once: the worker puts their count
 * and a space before the line, and that goes before the value.
 */
final class ScriptPipe implements AutoCloseable {
  private final PipesTask task;
  private final OutputStream input;
  private final OutputCollector<Text, Text> output;
  private final byte[] inputSeparator;
  private final byte[] outputSeparator;
  private final int keyFields;
  private final boolean takesCounts;
  private final boolean givesCounts;
  private final Reporter reporter;
  private long copies; // The records that Hadoop did not count.
  private final Text key = new Text();
  private final Text value = new Text();

  ScriptPipe(JobConf job, String role, OutputCollector<Text, Text> output, Reporter reporter) throws IOException {
    String side = role.equals("mapper") ? "map" : "reduce";
    inputSeparator = job.get("stream." + side + ".input.field.separator", "\t").getBytes(UTF_8);
    outputSeparator = job.get("stream." + side + ".output.field.separator", "\t").getBytes(UTF_8);
    keyFields = job.getInt("stream.num." + side + ".output.key.fields", 1);
    boolean counted = job.getBoolean("pydoop.jobs.java.counted", false);
    givesCounts = counted && role.equals("mapper");
    takesCounts = counted && !givesCounts;
    this.output = output;
    this.reporter = reporter;
    Attempt attempt = new Attempt(job, reporter, role);
    attempt.conf.set("pydoop.jobs.script", role);
    attempt.records = this::collect;
    task = new PipesTask(attempt);
    input = task.openInput();
  }

  /** The key may be null. */
  void write(Object key, Object value) throws IOException {
    long times = takesCounts ? 0 : 1;
    int start = 0;
    if (takesCounts) {
      for (byte[] bytes = ((Text) value).getBytes(); bytes[start++] != ' '; ) {
        times = 10 * times + bytes[start - 1] - '0';
      }
    }
    if (takesCounts) {
      copies += times - 1;
    }
    for (; times > 0; times--) {
      if (key != null) {
        writeField(key, 0);
        input.write(inputSeparator);
      }
      writeField(value, start);
      input.write('\n');
    }
  }

  private void writeField(Object field, int start) throws IOException {
    BinaryComparable bytes = field instanceof BinaryComparable ? (BinaryComparable) field : new Text(field.toString());
    input.write(bytes.getBytes(), start, bytes.getLength() - start);
  }

  private void collect(byte[] lines, int length) throws IOException {
    for (int start = 0, end; start < length; start = end + 1) {
      end = UTF8ByteArrayUtils.findByte(lines, start, length, (byte) '\n');
      int line = givesCounts ? UTF8ByteArrayUtils.findByte(lines, start, end, (byte) ' ') + 1 : start;
      int cut = UTF8ByteArrayUtils.findBytes(lines, line, end, outputSeparator);
      for (int field = 1; field < keyFields && cut >= 0; field++) {
        cut = UTF8ByteArrayUtils.findBytes(lines, cut + outputSeparator.length, end, outputSeparator);
      }
      if (givesCounts) {
        copies += Long.parseLong(new String(lines, start, line - 1 - start, UTF_8)) - 1;
      }
      key.set(lines, line, (cut < 0 ? end : cut) - line);
      value.set(lines, start, line - start);
      if (cut >= 0) {
        value.append(lines, cut + outputSeparator.length, end - cut - outputSeparator.length);
      }
      output.collect(key, value);
    }
  }

  void finish() throws IOException {
    input.close();
    reporter.incrCounter(givesCounts ? TaskCounter.MAP_OUTPUT_RECORDS : TaskCounter.REDUCE_INPUT_RECORDS, copies);
  }

  @Override
  public void close() throws IOException {
    task.close();
  }
}
