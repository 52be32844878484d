package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import it.crs4.pydoop.mapreduce.pipes.BinaryProtocol;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.security.SecureRandom;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.security.SecureShuffleUtils;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;

/**
 * Runs one task attempt in Python over the pipes protocol. Every wait here ends when Python does.
 */
public final class PipesTask implements AutoCloseable {
  private static final int BLOCK = 256 << 10;
  private static final int LOG_KEPT = 1 << 20;
  private static final int LOG_IN_FAILURE = 8 << 10;

  private final Attempt attempt;
  private final Configuration conf;
  private final PythonProcess python;
  private volatile Socket socket;
  private volatile String hung;
  private volatile long sent; // The bytes of input. Only the task's thread adds to it.
  private Uplink uplink;
  private BinaryProtocol<Writable, Writable, BytesWritable, BytesWritable> downlink;

  private interface Work {
    void run() throws IOException, InterruptedException, ExecutionException;
  }

  PipesTask(Attempt attempt) throws IOException {
    this.attempt = attempt;
    conf = attempt.conf;
    python = new PythonProcess(conf);
    guarded(
        () -> {
          try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            connect(server);
          }
        });
  }

  /** Returns a stream for input that Java reads, which Python then gets as one piece. */
  OutputStream openInput() throws IOException {
    guarded(() -> downlink.runMap(new PlannedSplit(), 0, true));
    return new OutputStream() {
      private final byte[] block = new byte[BLOCK];
      private int size;

      @Override
      public void write(int one) throws IOException {
        block[size++] = (byte) one;
        if (size == BLOCK) {
          send();
        }
      }

      @Override
      public void write(byte[] bytes, int start, int length) throws IOException {
        for (int end = start + length, taken; start < end; start += taken) {
          taken = Math.min(end - start, BLOCK - size);
          System.arraycopy(bytes, start, block, size, taken);
          if ((size += taken) == BLOCK) {
            send();
          }
        }
      }

      private void send() throws IOException {
        guarded(() -> downlink.mapItem(new LongWritable(), new BytesWritable(block, size)));
        uplink.progress(0);
        sent += size;
        size = 0;
      }

      @Override
      public void close() throws IOException {
        if (size > 0) {
          send();
        }
        send();
        finish();
      }
    };
  }

  private void finish() throws IOException {
    guarded(
        () -> {
          downlink.endOfInput();
          downlink.flush();
          uplink.finished.get();
          byte[] log = python.tail("log", LOG_KEPT).getBytes(UTF_8);
          if (log.length > 0) {
            uplink.append("_side/_log-" + attempt.id, log, log.length);
          }
          uplink.closeFiles();
          python.waitBriefly();
        });
    tellShare(1, 1);
    close();
  }

  /**
   * Reports this task's progress, since the local runner says that all maps are done once the first
   * is. `share` is Hadoop's figure, and `finished` is Python's share of the input sent so far.
   */
  private void tellShare(float share, double finished) {
    if (Events.inDriver) {
      Events.send("share", attempt.id, share, finished, conf.get("mapreduce.job.maps"));
    }
  }

  /** Returns how much of the input sent so far Python has finished with, short of all. */
  private double finishedShare() throws IOException {
    String bytes = python.tail("finished", 4096);
    return bytes.isEmpty() || sent == 0 ? 0 : Math.min(0.99, Double.parseDouble(bytes) / sent);
  }

  private void guarded(Work work) throws IOException {
    try {
      work.run();
    } catch (IOException | InterruptedException | ExecutionException | RuntimeException cause) {
      String described = Events.taskFailure(describe(cause));
      close();
      throw new IOException(described, cause);
    }
  }

  @Override
  public void close() throws IOException {
    python.close();
    if (socket != null) {
      socket.close();
    }
  }

  private void connect(ServerSocket server)
      throws IOException, InterruptedException, ExecutionException {
    byte[] secret = new byte[32];
    new SecureRandom().nextBytes(secret);
    python.start(server.getLocalPort(), secret);
    String challenge = UUID.randomUUID().toString();
    String digest = sign(secret, challenge);
    uplink = new Uplink(attempt, sign(secret, digest));
    Thread watchdog = new Thread(() -> watch(server), "python-watchdog");
    watchdog.setDaemon(true);
    watchdog.start();
    socket = server.accept();
    server.close();
    socket.setTcpNoDelay(true);
    downlink = new BinaryProtocol<>(socket, uplink, new BytesWritable(), new BytesWritable(), conf);
    downlink.authenticate(digest, challenge);
    downlink.flush();
    uplink.authenticated.get();
    downlink.start();
    conf.set("mapreduce.task.output.dir", attempt.workFolder.toString());
    if (conf.getBoolean("pydoop.jobs.old.names", false)) {
      conf.setDeprecatedProperties();
    }
    downlink.setJobConf(conf);
  }

  private static String sign(byte[] secret, String text) throws IOException {
    return SecureShuffleUtils.hashFromString(text, JobTokenSecretManager.createSecretKey(secret));
  }

  /**
   * Watches Python, and closes the sockets if it dies or hangs, which frees the task's waiting
   * thread.
   */
  private void watch(ServerSocket listening) {
    long timeout = conf.getLong("mapreduce.task.timeout", 0);
    long lastActive = System.currentTimeMillis();
    long activity = -1;
    try (ServerSocket server = listening;
        Stall stall = new Stall(attempt)) {
      while (!python.process.waitFor(500, TimeUnit.MILLISECONDS) && !uplink.finished.isDone()) {
        String progress = python.tail("progress", 4096);
        String status = progress.substring(progress.indexOf(' ') + 1);
        if (!status.isEmpty()) {
          attempt.status.accept(status);
        }
        long latest =
            python.cpuTicks() + python.printedBytes() + progress.hashCode() + uplink.messages;
        if (latest != activity) {
          activity = latest;
          lastActive = System.currentTimeMillis();
        } else if (timeout > 0 && System.currentTimeMillis() - lastActive > timeout) {
          hung = "used no CPU and made no progress for " + timeout + " ms (mapreduce.task.timeout)";
          python.end();
        }
        tellShare(attempt.share.get(), finishedShare());
        stall.note(python.tail("at", 4096));
        attempt.progress.run(); // This thread decides what is a hang, in place of Hadoop.
      }
      if (python.process.isAlive() || python.process.exitValue() != 0 || socket == null) {
        server.close();
        awaitLastWords();
      }
    } catch (IOException | InterruptedException cause) {
      uplink.failed(cause);
    }
  }

  /**
   * Waits briefly for Python's last messages. A process that Python forked may hold the socket open
   * after Python's death.
   */
  private void awaitLastWords() throws IOException, InterruptedException {
    try {
      uplink.finished.get(2, TimeUnit.SECONDS);
    } catch (ExecutionException | TimeoutException cause) {
      uplink.failed(cause);
      if (socket != null) {
        socket.close();
      }
    }
  }

  /** Returns the fields that describe a failure, which failures.py reads. */
  private String[] describe(Throwable cause) throws IOException {
    boolean exited = python.process != null && python.waitBriefly();
    if (uplink != null && uplink.finished.isCompletedExceptionally()) {
      cause = uplink.finished.handle((none, first) -> first).join();
    }
    boolean isJavas = cause instanceof OutOfMemoryError || uplink != null && uplink.clearsPython();
    return new String[] {
      attempt.id,
      isJavas ? "" : python.tail("report", 32 << 10),
      exited && !isJavas ? Integer.toString(python.process.exitValue()) : "",
      hung == null ? "" : hung,
      python.tail("input", 4096),
      python.tail("log", LOG_IN_FAILURE),
      withRoot(cause)
    };
  }

  /**
   * Describes a failure with its innermost cause. Hadoop says "Spill failed", and only that cause
   * says that the disk is full.
   */
  private static String withRoot(Throwable failure) {
    Throwable root = failure;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    return root == failure ? failure.toString() : failure + "\n" + root;
  }

  public static final class Map
      extends Mapper<LongWritable, BytesWritable, BytesWritable, BytesWritable> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      try (PipesTask task = new PipesTask(new Attempt(context))) {
        task.guarded(
            () -> {
              task.downlink.runMap(context.getInputSplit(), context.getNumReduceTasks(), true);
              while (context.nextKeyValue()) {
                task.downlink.mapItem(context.getCurrentKey(), context.getCurrentValue());
                task.sent += context.getCurrentValue().getLength();
                task.uplink.progress(0);
              }
            });
        task.finish();
      }
    }
  }

  /**
   * The reducer. It sends Python blocks of the frames that worker/groups.py describes, and Python
   * groups them.
   */
  public static final class Reduce
      extends Reducer<BytesWritable, BytesWritable, BytesWritable, BytesWritable> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      try (PipesTask task = new PipesTask(new Attempt(context))) {
        task.guarded(
            () -> {
              task.downlink.runReduce(context.getTaskAttemptID().getTaskID().getId(), true);
              DataOutputBuffer frames = new DataOutputBuffer();
              for (boolean more = context.nextKeyValue(); more; ) {
                int size = context.getCurrentValue().getLength();
                if (size > BLOCK) { // Growing by steps would take up to three times the room.
                  DataOutputBuffer larger = new DataOutputBuffer(size + 3 * BLOCK);
                  larger.write(frames.getData(), 0, frames.getLength());
                  frames = larger;
                }
                frames.writeInt(0);
                context.getCurrentKey().write(frames);
                context.getCurrentValue().write(frames);
                more = context.nextKeyValue();
                if (!more || frames.getLength() >= BLOCK) {
                  task.downlink.reduceValue(
                      new BytesWritable(frames.getData(), frames.getLength()));
                  task.sent += frames.getLength();
                  frames = size > BLOCK ? new DataOutputBuffer() : frames.reset();
                }
              }
            });
        task.finish();
      }
    }
  }
}
