package pydoopjobs;

import java.io.IOException;
import java.util.Iterator;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.InputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapRunnable;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.OutputFormat;
import org.apache.hadoop.mapred.Partitioner;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.TextInputFormat;
import org.apache.hadoop.mapred.lib.LazyOutputFormat;

/**
 * Runs a Streaming job. Hadoop's classes read, partition, sort and write, and the worker runs the
 * scripts.
 */
public final class Streaming {
  private static final String JAVA = "pydoop.jobs.java.";
  private static final String SCRIPT = "script";

  private Streaming() {}

  static boolean isWanted(JobConf job) {
    return job.get(JAVA + "mapper") != null;
  }

  static void configure(JobConf job) {
    job.setUseNewMapper(false);
    job.setUseNewReducer(false);
    job.setInputFormat(JavaFormats.named(job, JavaFormats.INPUT, InputFormat.class));
    job.setOutputFormat(JavaFormats.named(job, JavaFormats.OUTPUT, OutputFormat.class));
    job.setPartitionerClass(JavaFormats.named(job, JAVA + "partitioner", Partitioner.class));
    if (job.getBoolean(JAVA + "lazy", false)) {
      LazyOutputFormat.setOutputFormatClass(job, job.getOutputFormat().getClass());
    }
    boolean mapperIsScript = job.get(JAVA + "mapper").equals(SCRIPT);
    if (mapperIsScript) {
      job.setMapRunnerClass(Map.class);
      job.setMapOutputKeyClass(Text.class);
      job.setMapOutputValueClass(Text.class);
    } else {
      job.setMapperClass(JavaFormats.named(job, JAVA + "mapper", Mapper.class));
    }
    if (job.get(JAVA + "combiner") != null) {
      job.setCombinerClass(reducerClass(job, "combiner", Combine.class));
    }
    job.setReducerClass(reducerClass(job, "reducer", Reduce.class));
    if (job.getNumReduceTasks() == 0 ? mapperIsScript : job.getReducerClass() == Reduce.class) {
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(Text.class);
    }
    job.getOutputKeyComparator(); // This reports a misspelt comparator now, and not in a task.
  }

  @SuppressWarnings("rawtypes")
  private static Class<? extends Reducer> reducerClass(
      JobConf job, String role, Class<? extends Reducer> script) {
    return job.get(JAVA + role).equals(SCRIPT)
        ? script
        : JavaFormats.named(job, JAVA + role, Reducer.class);
  }

  public static final class Map implements MapRunnable<Object, Object, Text, Text> {
    private JobConf job;

    @Override
    public void configure(JobConf job) {
      this.job = job;
    }

    @Override
    public void run(
        RecordReader<Object, Object> records, OutputCollector<Text, Text> output, Reporter reporter)
        throws IOException {
      boolean isText = job.getInputFormat().getClass() == TextInputFormat.class;
      boolean dropsKey = job.getBoolean("stream.map.input.ignoreKey", isText);
      try (ScriptPipe script = new ScriptPipe(job, "mapper", output, reporter)) {
        Object key = records.createKey();
        Object value = records.createValue();
        while (records.next(key, value)) {
          script.write(dropsKey ? null : key, value);
        }
        script.finish();
      }
    }
  }

  /**
   * The reducer. An empty partition starts no script, since the textbook reducer crashes on no
   * input.
   */
  public static class Reduce implements Reducer<Object, Object, Text, Text> {
    String role = "reducer";
    private JobConf job;
    private ScriptPipe script;

    @Override
    public void configure(JobConf job) {
      this.job = job;
    }

    @Override
    public void reduce(
        Object key, Iterator<Object> values, OutputCollector<Text, Text> output, Reporter reporter)
        throws IOException {
      ScriptPipe running = script != null ? script : new ScriptPipe(job, role, output, reporter);
      script = null; // After a failure there is nothing for `close` to finish.
      while (values.hasNext()) {
        running.write(key, values.next());
      }
      script = running;
    }

    @Override
    public void close() throws IOException {
      if (script != null) {
        script.finish();
        script = null;
      }
    }
  }

  public static final class Combine extends Reduce {
    public Combine() {
      role = "combiner";
    }
  }
}
