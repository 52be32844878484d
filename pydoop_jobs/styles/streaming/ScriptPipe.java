package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.io.BinaryComparable;
import org.apache.hadoop.io.DataOutputBuffer;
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
  private static final int REPEATED_BYTES = 16 << 10;
  private final DataOutputBuffer lines = new DataOutputBuffer(); // One line, or many copies of it.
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

  ScriptPipe(JobConf job, String role, OutputCollector<Text, Text> output, Reporter reporter)
      throws IOException {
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

  /** Writes one record to the script as a line. The key may be null. */
  void write(Object key, Object value) throws IOException {
    long times = takesCounts ? 0 : 1;
    int start = 0;
    if (takesCounts) {
      for (byte[] bytes = ((Text) value).getBytes(); bytes[start++] != ' '; ) {
        times = 10 * times + bytes[start - 1] - '0';
      }
    }
    copies += times - 1;
    lines.reset();
    if (key != null) {
      writeField(key, 0);
      lines.write(inputSeparator);
    }
    writeField(value, start);
    lines.write('\n');
    long left = times * lines.getLength();
    while (lines.getLength() < Math.min(left, REPEATED_BYTES)) {
      lines.write(lines.getData(), 0, lines.getLength());
    }
    for (; left > 0; left -= lines.getLength()) {
      input.write(lines.getData(), 0, (int) Math.min(left, lines.getLength()));
    }
  }

  private void writeField(Object field, int start) throws IOException {
    BinaryComparable bytes =
        field instanceof BinaryComparable ? (BinaryComparable) field : new Text(field.toString());
    lines.write(bytes.getBytes(), start, bytes.getLength() - start);
  }

  private void collect(byte[] printed, int length) throws IOException {
    for (int start = 0, end; start < length; start = end + 1) {
      end = UTF8ByteArrayUtils.findByte(printed, start, length, (byte) '\n');
      int line =
          givesCounts ? UTF8ByteArrayUtils.findByte(printed, start, end, (byte) ' ') + 1 : start;
      int cut = UTF8ByteArrayUtils.findBytes(printed, line, end, outputSeparator);
      for (int field = 1; field < keyFields && cut >= 0; field++) {
        cut =
            UTF8ByteArrayUtils.findBytes(
                printed, cut + outputSeparator.length, end, outputSeparator);
      }
      if (givesCounts) {
        copies += Long.parseLong(new String(printed, start, line - 1 - start, UTF_8)) - 1;
      }
      key.set(printed, line, (cut < 0 ? end : cut) - line);
      value.set(printed, start, line - start);
      if (cut >= 0) {
        value.append(printed, cut + outputSeparator.length, end - cut - outputSeparator.length);
      }
      output.collect(key, value);
    }
  }

  void finish() throws IOException {
    input.close();
    reporter.incrCounter(
        givesCounts ? TaskCounter.MAP_OUTPUT_RECORDS : TaskCounter.REDUCE_INPUT_RECORDS, copies);
  }

  @Override
  public void close() throws IOException {
    task.close();
  }
}
