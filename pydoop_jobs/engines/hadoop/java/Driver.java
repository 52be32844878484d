package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.Properties;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.CounterGroup;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;

/**
 * Runs jobs and stores small files for the client, which names a properties file for each request
 * on standard input. The end of that input means that the client is gone, and kills a running job.
 */
public final class Driver {
  private static final long LONGEST_POLL_MS = 500;
  private static final long PROGRESS_MS = 50;
  private static final long QUEUED_MS = 15_000;
  private static final long SMALL_BLOCK = 2 << 20; // An open file holds a whole block of quota.
  private static final int POLLS_A_LOOK = 10;
  private static final ExecutorService JOBS = Executors.newSingleThreadExecutor();
  private static final ExecutorService WRITES = Executors.newSingleThreadExecutor();
  // A failed request stays counted.
  private static final AtomicInteger UNFINISHED = new AtomicInteger();
  private static final Future<JobConf> DEFAULTS =
      JOBS.submit(Driver::loadDefaults); // This runs while the client plans the job.
  private static volatile Job running;

  private Driver() {}

  public static void main(String[] args) {
    serve(System.in);
    halt();
  }

  static void halt() {
    try {
      List<String> family = Processes.family(Processes.ownId());
      Processes.signal("KILL", family.subList(1, family.size()));
    } catch (IOException failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private static JobConf loadDefaults() throws IOException {
    JobConf defaults = new JobConf();
    defaults.setClass("fs.file.impl", LocalFiles.class, FileSystem.class);
    FileSystem.get(defaults);
    return defaults;
  }

  /**
   * Serves one client. Returns whether all went well, so that this JVM is fit for another client.
   */
  static boolean serve(InputStream client) {
    Events.inDriver = true;
    try {
      BufferedReader files = new BufferedReader(new InputStreamReader(client, UTF_8));
      for (String file = files.readLine(); file != null; file = files.readLine()) {
        Properties settings = new Properties();
        try (Reader in = new InputStreamReader(new FileInputStream(file), UTF_8)) {
          settings.load(in);
        }
        UNFINISHED.incrementAndGet();
        (settings.containsKey("pydoop.jobs.write.to") ? WRITES : JOBS)
            .execute(() -> obey(settings));
      }
      synchronized (Driver.class) {
        if (running != null && !isLocal(running)) {
          running.killJob();
        }
      }
    } catch (IOException failure) {
      failure.printStackTrace();
    }
    return UNFINISHED.get() == 0;
  }

  private static void obey(Properties settings) {
    try {
      String target = settings.getProperty("pydoop.jobs.write.to");
      if (target != null) {
        write(settings.getProperty("pydoop.jobs.write.from"), Places.of(target));
      } else if (!run(configure(DEFAULTS.get(), settings))) {
        return;
      }
      UNFINISHED.decrementAndGet();
      Events.send(target == null ? "succeeded" : "written");
    } catch (Throwable failure) {
      failure.printStackTrace();
      Events.send("failed", failure instanceof ExecutionException ? failure.getCause() : failure);
    }
  }

  /**
   * Copies a local file to HDFS. Hadoop's Java client closes a file sooner than our Python client
   * does, and survives a dead DataNode.
   */
  private static void write(String source, Path target) throws Exception {
    FileSystem files = target.getFileSystem(DEFAULTS.get());
    boolean isSmall = Files.size(Paths.get(source)) <= SMALL_BLOCK;
    long block = isSmall ? SMALL_BLOCK : files.getDefaultBlockSize(target);
    Path draft =
        new Path(
            target.getParent(), String.format(".%012x.partial", new Random().nextLong() >>> 16));
    try (OutputStream out =
        files.create(draft, false, 1 << 16, files.getDefaultReplication(draft), block)) {
      Files.copy(Paths.get(source), out);
    }
    if (!files.rename(draft, target)) {
      throw new IOException("cannot create " + target);
    }
  }

  private static boolean isLocal(Job job) {
    return job.getConfiguration().get("mapreduce.framework.name", "local").equals("local");
  }

  private static Job configure(Configuration defaults, Properties settings) throws IOException {
    Job job = Job.getInstance(defaults);
    Configuration conf = job.getConfiguration();
    settings.forEach((name, value) -> conf.set((String) name, (String) value));
    if (!isLocal(job)) {
      job.setJarByClass(Driver.class);
      conf.unset("fs.file.impl"); // YARN's daemons do not have our classes.
    }
    FileOutputFormat.setOutputPath(job, Places.of(conf.getRaw("pydoop.jobs.output")));
    JavaFormats.prepare(job);
    if (Streaming.isWanted((JobConf) conf)) {
      Streaming.configure((JobConf) conf);
      return job;
    }
    if (Uplink.codecOf(conf) != null) {
      // A codec that lacks its library fails here, and not in a task.
      Uplink.codecOf(conf).createOutputStream(new ByteArrayOutputStream()).close();
    }
    job.setInputFormatClass(PlannedInput.class);
    job.setMapperClass(PipesTask.Map.class);
    job.setPartitionerClass(Uplink.ChosenPartition.class);
    job.setReducerClass(PipesTask.Reduce.class);
    job.setMapOutputKeyClass(BytesWritable.class);
    job.setMapOutputValueClass(BytesWritable.class);
    job.setOutputFormatClass(Uplink.AttemptFolder.class);
    JavaFormats.configure(job);
    return job;
  }

  /**
   * Tells the client why YARN has not started the job. The job's status holds only YARN's first
   * report, which has no reason yet.
   */
  private static void sayWhyItWaits(Job job) throws Exception {
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(job.getConfiguration());
      yarn.start();
      ApplicationReport report =
          yarn.getApplicationReport(TypeConverter.toYarn(job.getJobID()).getAppId());
      if (report.getYarnApplicationState() == YarnApplicationState.ACCEPTED) {
        Events.send("waiting", report.getDiagnostics());
      }
    }
  }

  private static boolean run(Job job) throws Exception {
    synchronized (Driver.class) {
      job.submit();
      running = job;
    }
    Events.send("started", job.getJobID());
    int seen = 0;
    int polls = 0;
    long reported = -PROGRESS_MS;
    boolean isExplained = false;
    JobStatus status;
    long started = System.nanoTime();
    long shortest = job.getConfiguration().getLong("pydoop.jobs.poll.ms", LONGEST_POLL_MS);
    do {
      // Asking takes time from the tasks, so a longer job is asked less often.
      long elapsed = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - started);
      Thread.sleep(Math.min(shortest + elapsed / 100, LONGEST_POLL_MS));
      status = job.getStatus();
      if (elapsed >= reported + PROGRESS_MS) {
        reported = elapsed;
        Events.send(
            "progress", status.getState(), status.getMapProgress(), status.getReduceProgress());
      }
      if (status.getState() == JobStatus.State.PREP
          && !isLocal(job)
          && elapsed > QUEUED_MS
          && !isExplained) {
        isExplained = true;
        sayWhyItWaits(job);
      }
      for (TaskCompletionEvent event : job.getTaskCompletionEvents(seen, 100)) {
        seen++;
        if (event.getStatus() == TaskCompletionEvent.Status.FAILED
            || event.getStatus() == TaskCompletionEvent.Status.TIPFAILED) {
          Events.send(
              "diagnostics", String.join("\n", job.getTaskDiagnostics(event.getTaskAttemptId())));
        }
      }
      if (!isLocal(job)
          && status.getState() == JobStatus.State.RUNNING
          && ++polls % POLLS_A_LOOK == 0) {
        Stall.passOn(job.getConfiguration());
      }
    } while (!status.isJobComplete());
    running = null;
    if (status.getState() != JobStatus.State.SUCCEEDED) {
      if (isLocal(job)) {
        Thread.sleep(200); // Hadoop logs the reason only after it has changed the state.
      }
      Events.send("failed", status.getState() + ": " + status.getFailureInfo());
      return false;
    }
    Counters counters = job.getCounters();
    if (counters != null) {
      for (CounterGroup group : counters) {
        for (Counter counter : group) {
          Events.send(
              "counter", group.getDisplayName(), counter.getDisplayName(), counter.getValue());
        }
      }
    }
    return true;
  }
}
