package pydoopjobs.examples;

import java.io.IOException;
import java.util.Arrays;
import java.util.UUID;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.InverseMapper;
import org.apache.hadoop.mapreduce.lib.map.RegexMapper;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Stands in for Apache's hadoop-mapreduce-examples jar, which Maven does not serve. Its three jobs
 * take the same arguments, and write the same bytes.
 */
public final class Examples {
  private Examples() {}

  public static void main(String[] words) throws Exception {
    String name = words.length > 0 ? words[0] : "";
    if (!name.matches("wordcount|grep|pi")) {
      String cause = name.isEmpty() ? "name an example" : "there is no example " + name + " here";
      exit(255, "error: " + cause + ". This jar has wordcount, grep and pi.");
    }
    Configuration conf = new Configuration();
    String[] rest = Arrays.copyOfRange(words, 1, words.length);
    String[] arguments = new GenericOptionsParser(conf, rest).getRemainingArgs();
    try {
      if (name.equals("wordcount")) {
        countWords(conf, arguments);
      } else if (name.equals("grep")) {
        grep(conf, arguments);
      } else {
        Pi.estimate(conf, arguments);
      }
    } catch (IOException | IllegalArgumentException failure) {
      exit(255, "error: " + failure.getMessage());
    }
    System.exit(0);
  }

  static void exit(int status, String message) {
    System.err.println(message);
    System.exit(status);
  }

  static void finish(Job job) throws Exception {
    job.setJarByClass(Examples.class);
    if (!job.waitForCompletion(true)) {
      throw new IOException("the job " + job.getJobName() + " failed");
    }
  }

  /** Returns a job that adds up the numbers that its mapper emits for each text. */
  @SuppressWarnings("rawtypes")
  private static Job summing(
      Configuration conf, Class<? extends Mapper> mapper, Class<? extends Reducer> sum, Class<?> of)
      throws IOException {
    Job job = Job.getInstance(conf);
    job.setMapperClass(mapper);
    job.setCombinerClass(sum);
    job.setReducerClass(sum);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(of);
    return job;
  }

  private static void countWords(Configuration conf, String[] paths) throws Exception {
    if (paths.length < 2) {
      exit(2, "Usage: wordcount <in> [<in>...] <out>");
    }
    Job job = summing(conf, TokenCounterMapper.class, IntSumReducer.class, IntWritable.class);
    job.setJobName("word count");
    Path[] inputs = Arrays.stream(paths, 0, paths.length - 1).map(Path::new).toArray(Path[]::new);
    FileInputFormat.setInputPaths(job, inputs);
    FileOutputFormat.setOutputPath(job, new Path(paths[paths.length - 1]));
    finish(job);
  }

  /** Counts each match, and lists the most frequent first. */
  private static void grep(Configuration conf, String[] arguments) throws Exception {
    if (arguments.length < 3) {
      exit(2, "Usage: grep <inDir> <outDir> <regex> [<group>]");
    }
    Pattern.compile(arguments[2]); // This reports a bad pattern before any task starts.
    conf.set(RegexMapper.PATTERN, arguments[2]);
    conf.set(RegexMapper.GROUP, arguments.length > 3 ? arguments[3] : "0");
    Path counts = new Path(".grep-" + UUID.randomUUID()).suffix("/counts");

    Job search = summing(conf, RegexMapper.class, LongSumReducer.class, LongWritable.class);
    search.setJobName("grep-search");
    search.setOutputFormatClass(SequenceFileOutputFormat.class);
    FileInputFormat.setInputPaths(search, arguments[0]);
    FileOutputFormat.setOutputPath(search, counts);

    Job rank = Job.getInstance(conf, "grep-sort");
    rank.setInputFormatClass(SequenceFileInputFormat.class);
    rank.setMapperClass(InverseMapper.class);
    rank.setSortComparatorClass(LongWritable.DecreasingComparator.class);
    rank.setNumReduceTasks(1);
    FileInputFormat.setInputPaths(rank, counts);
    FileOutputFormat.setOutputPath(rank, new Path(arguments[1]));
    try {
      finish(search);
      finish(rank);
    } finally {
      counts.getFileSystem(conf).delete(counts.getParent(), true);
    }
  }
}
