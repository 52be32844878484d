package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import it.crs4.pydoop.mapreduce.pipes.UpwardProtocol;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.RecordWriter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Handles what Python sends. Partitioned output goes to the shuffle. Plain output is appended to
 * the file that its key names, in the attempt's folder, which Hadoop commits only on success.
 */
public final class Uplink implements UpwardProtocol<BytesWritable, BytesWritable> {
  private static final ThreadLocal<int[]> PARTITION = ThreadLocal.withInitial(() -> new int[1]);

  final CompletableFuture<Void> authenticated = new CompletableFuture<>();
  final CompletableFuture<Void> finished = new CompletableFuture<>();
  volatile long messages;

  private final Attempt attempt;
  private final String expectedDigest;
  private final DataInputBuffer block = new DataInputBuffer();
  private final BytesWritable key = new BytesWritable();
  private final BytesWritable value = new BytesWritable();
  private final Map<String, OutputStream> files = new HashMap<>();
  private final Map<Integer, Counter> counters = new HashMap<>();
  private String latestPart;
  private volatile boolean couldNotStore;

  private interface Writing {
    void run() throws IOException, InterruptedException;
  }

  Uplink(Attempt attempt, String digest) {
    this.attempt = attempt;
    this.expectedDigest = digest;
  }

  /**
   * Returns whether Python has no part in the task's failure, because it had finished or because
   * Hadoop could not store its output. Python then sees a broken pipe at most.
   */
  boolean clearsPython() {
    return couldNotStore || finished.isDone() && !finished.isCompletedExceptionally();
  }

  private void store(Writing writing) throws IOException, InterruptedException {
    try {
      writing.run();
    } catch (IOException | RuntimeException failure) {
      couldNotStore = true;
      throw failure;
    }
  }

  @Override
  public void output(BytesWritable name, BytesWritable data)
      throws IOException, InterruptedException {
    String file = new String(name.copyBytes(), UTF_8);
    if (attempt.records != null && file.startsWith("part-")) {
      store(() -> attempt.records.write(data.getBytes(), data.getLength()));
    } else if (Events.inDriver && file.startsWith("_side/_metadata-")) {
      Events.send("metadata", file, new String(data.getBytes(), 0, data.getLength(), UTF_8));
    } else {
      store(() -> append(file, data.getBytes(), data.getLength()));
    }
    progress(0);
  }

  void append(String name, byte[] data, int length) throws IOException, InterruptedException {
    if (!files.containsKey(name)) {
      files.put(name, name.startsWith("_") ? create(name) : createPart(name));
    }
    files.get(name).write(data, 0, length);
  }

  private OutputStream create(String name) throws IOException {
    Path file = new Path(attempt.workFolder, new Path(null, null, name));
    return file.getFileSystem(attempt.conf).create(file, false);
  }

  /** Opens a part file. A task may write thousands, and closes each before it opens the next. */
  private OutputStream createPart(String name) throws IOException {
    if (latestPart != null) {
      files.remove(latestPart).close();
    }
    latestPart = name;
    CompressionCodec codec = codecOf(attempt.conf);
    return codec == null
        ? create(name)
        : codec.createOutputStream(create(name + codec.getDefaultExtension()));
  }

  /** Returns the codec that compresses the part files, or null if they are not compressed. */
  static CompressionCodec codecOf(Configuration conf) {
    String name = conf.get("pydoop.jobs.codec");
    return name == null
        ? null
        : ReflectionUtils.newInstance(
            conf.getClass("pydoop.jobs.codec", null, CompressionCodec.class), conf);
  }

  void closeFiles() throws IOException {
    for (OutputStream file : files.values()) {
      file.close();
    }
  }

  @Override
  public void partitionedOutput(int unused, BytesWritable nothing, BytesWritable frames)
      throws IOException, InterruptedException {
    int[] partition = PARTITION.get();
    block.reset(frames.getBytes(), frames.getLength());
    while (block.getPosition() < block.getLength()) {
      partition[0] = block.readInt();
      key.readFields(block);
      value.readFields(block);
      store(() -> attempt.shuffle.write(key, value));
    }
    progress(0);
  }

  @Override
  public void status(String message) {
    attempt.status.accept(message);
    progress(0);
  }

  @Override
  public void progress(float unused) {
    messages++;
    attempt.progress.run();
  }

  @Override
  public void registerCounter(int id, String group, String name) {
    counters.put(id, attempt.counters.apply(group, name));
  }

  @Override
  public void incrementCounter(int id, long amount) {
    counters.get(id).increment(amount);
  }

  @Override
  public boolean authenticate(String digest) {
    if (!expectedDigest.equals(digest)) {
      failed(new IOException("a stranger connected to the pipes port"));
      return false;
    }
    authenticated.complete(null);
    return true;
  }

  @Override
  public void done() {
    finished.complete(null);
  }

  @Override
  public void failed(Throwable cause) {
    authenticated.completeExceptionally(cause);
    finished.completeExceptionally(cause);
  }

  public static final class ChosenPartition extends Partitioner<BytesWritable, BytesWritable> {
    @Override
    public int getPartition(BytesWritable key, BytesWritable value, int reducers) {
      return PARTITION.get()[0];
    }
  }

  /** An output format that gives each attempt a folder, and writes no file itself. */
  public static final class AttemptFolder extends FileOutputFormat<BytesWritable, BytesWritable> {
    @Override
    public RecordWriter<BytesWritable, BytesWritable> getRecordWriter(TaskAttemptContext context) {
      return new NullOutputFormat<BytesWritable, BytesWritable>().getRecordWriter(context);
    }
  }
}
