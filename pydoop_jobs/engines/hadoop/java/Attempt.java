package pydoopjobs;

import java.io.IOException;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.TaskInputOutputContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** A running task, under either of Hadoop's two APIs. */
final class Attempt {
  interface Shuffle {
    void write(BytesWritable key, BytesWritable value) throws IOException, InterruptedException;
  }

  interface Records {
    void write(byte[] some, int length) throws IOException, InterruptedException;
  }

  final Configuration conf;
  final String id;
  final Path workFolder;
  final Runnable progress;
  final Supplier<Float> share; // The share of the task that is done, as Hadoop counts it.
  final Consumer<String> status;
  final BiFunction<String, String, Counter> counters;
  Shuffle shuffle;
  Records records; // Receives the part file's bytes when Java, and not Python, writes the records.

  @SuppressWarnings({"rawtypes", "unchecked"})
  Attempt(TaskInputOutputContext context) throws IOException, InterruptedException {
    conf = new Configuration(context.getConfiguration());
    id = context.getTaskAttemptID().toString();
    workFolder = FileOutputFormat.getWorkOutputPath(context);
    progress = context::progress;
    share = context::getProgress;
    status = context::setStatus;
    counters = context::getCounter;
    shuffle = context::write;
    records = JavaFormats.writerFor(context);
  }

  Attempt(JobConf job, Reporter reporter, String role) {
    conf = new Configuration(job);
    // A task may run its combiner many times.
    id =
        job.get("mapreduce.task.attempt.id")
            + (role.equals("combiner") ? "-" + System.nanoTime() : "");
    workFolder = org.apache.hadoop.mapred.FileOutputFormat.getWorkOutputPath(job);
    progress = reporter::progress;
    share = reporter::getProgress;
    status = reporter::setStatus;
    counters = reporter::getCounter;
  }
}
