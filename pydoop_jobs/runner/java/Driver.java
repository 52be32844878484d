package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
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
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/**
 * Runs the job in each properties file that standard input names. The end of that input means
 * that the client is gone, however it went, and ends the running job.
 */
public final class Driver {
  private static final long LONGEST_POLL_MS = 500;
  private static volatile Job running;

  private Driver() {}

  public static void main(String[] args) throws Exception {
    Events.inDriver = true;
    BlockingQueue<Properties> steps = new LinkedBlockingQueue<>();
    new Thread(() -> listen(steps), "client").start();
    try {
      // These load while the client plans.
      JobConf defaults = new JobConf();
      defaults.setClass("fs.file.impl", LocalFiles.class, FileSystem.class);
      FileSystem.get(defaults);
      while (true) {
        run(configure(defaults, steps.take()));
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      Events.send("failed", failure);
    }
  }

  private static void listen(BlockingQueue<Properties> steps) {
    try {
      BufferedReader files = new BufferedReader(new InputStreamReader(System.in, UTF_8));
      for (String file = files.readLine(); file != null; file = files.readLine()) {
        Properties step = new Properties();
        try (Reader in = new InputStreamReader(new FileInputStream(file), UTF_8)) {
          step.load(in);
        }
        PythonProcess.startEarly(step);
        steps.add(step);
      }
      synchronized (Driver.class) {
        if (running != null && !isLocal(running)) {
          running.killJob();
        }
      }
    } catch (IOException failure) {
      failure.printStackTrace();
    } finally {
      ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
      Runtime.getRuntime().halt(0);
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
      conf.unset("fs.file.impl"); // YARN's own daemons do not have our classes.
    }
    FileOutputFormat.setOutputPath(job, new Path(null, null, conf.getRaw("pydoop.jobs.output")));
    JavaFormats.prepare(job);
    if (Streaming.isWanted((JobConf) conf)) {
      Streaming.configure((JobConf) conf);
      return job;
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

  private static void run(Job job) throws Exception {
    synchronized (Driver.class) {
      job.submit();
      running = job;
    }
    Events.send("started", job.getJobID());
    int seen = 0;
    JobStatus status;
    long started = System.nanoTime();
    long shortest = job.getConfiguration().getLong("pydoop.jobs.poll.ms", LONGEST_POLL_MS);
    do {
      // Asking takes time from the tasks, so a longer job is asked less often.
      long elapsed = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - started);
      Thread.sleep(Math.min(shortest + elapsed / 100, LONGEST_POLL_MS));
      status = job.getStatus();
      Events.send("progress", status.getState(), status.getMapProgress(), status.getReduceProgress());
      for (TaskCompletionEvent event : job.getTaskCompletionEvents(seen, 100)) {
        seen++;
        if (event.getStatus() == TaskCompletionEvent.Status.FAILED
            || event.getStatus() == TaskCompletionEvent.Status.TIPFAILED) {
          Events.send("diagnostics", String.join("\n", job.getTaskDiagnostics(event.getTaskAttemptId())));
        }
      }
    } while (!status.isJobComplete());
    running = null;
    if (status.getState() != JobStatus.State.SUCCEEDED) {
      Events.send("failed", status.getState() + ": " + status.getFailureInfo());
      return;
    }
    Counters counters = job.getCounters();
    if (counters != null) {
      for (CounterGroup group : counters) {
        for (Counter counter : group) {
          Events.send("counter", group.getDisplayName(), counter.getDisplayName(), counter.getValue());
        }
      }
    }
    Events.send("succeeded");
  }
}
