package pydoopjobs.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/**
 * Estimates pi from Halton points in a square. The share that falls in its circle is a quarter of
 * pi.
 */
final class Pi {
  private static final int DIGITS = 20;

  private Pi() {}

  /** Takes a line with the numbers of its first and last points, and counts those in the circle. */
  public static final class Darts extends Mapper<LongWritable, Text, NullWritable, LongWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] range = line.toString().split(" ");
      long last = Long.parseLong(range[1]);
      long hits = 0;
      for (long point = Long.parseLong(range[0]); point <= last; point++) {
        double across = mirrored(point, 2) - 0.5;
        double up = mirrored(point, 3) - 0.5;
        hits += across * across + up * up <= 0.25 ? 1 : 0;
        context.progress();
      }
      context.write(NullWritable.get(), new LongWritable(hits));
    }

    /** Returns the fraction whose digits in `base` are the number's digits in reverse order. */
    private static double mirrored(long number, int base) {
      long reversed = 0;
      long scale = 1;
      for (; number > 0; number /= base) {
        reversed = reversed * base + number % base;
        scale *= base;
      }
      return (double) reversed / scale;
    }
  }

  static void estimate(Configuration conf, String[] arguments) throws Exception {
    if (!String.join(" ", arguments).matches("[1-9]\\d{0,5} [1-9]\\d{0,11}")) {
      Examples.exit(2, "Usage: pi <nMaps> <nSamples>");
    }
    int maps = Integer.parseInt(arguments[0]);
    long samples = Long.parseLong(arguments[1]);
    System.out.println("Number of Maps  = " + maps);
    System.out.println("Samples per Map = " + samples);
    FileSystem files = FileSystem.get(conf);
    Path folder = new Path(".pi-" + UUID.randomUUID());
    try {
      for (int map = 0; map < maps; map++) {
        try (OutputStream range = files.create(new Path(folder, "ranges/" + map))) {
          range.write(((map * samples + 1) + " " + (map + 1) * samples).getBytes(UTF_8));
        }
        System.out.println("Wrote input for Map #" + map);
      }
      System.out.println("Starting Job");
      long started = System.currentTimeMillis();
      BigDecimal quadrupled = BigDecimal.valueOf(4 * countHits(conf, folder));
      double seconds = (System.currentTimeMillis() - started) / 1000.0;
      System.out.println("Job Finished in " + seconds + " seconds");
      BigDecimal points = BigDecimal.valueOf(maps * samples);
      System.out.println(
          "Estimated value of Pi is " + quadrupled.divide(points, DIGITS, RoundingMode.HALF_UP));
    } finally {
      files.delete(folder, true);
    }
  }

  private static long countHits(Configuration conf, Path folder) throws Exception {
    Job job = Job.getInstance(conf, "QuasiMonteCarlo");
    job.setMapperClass(Darts.class);
    job.setReducerClass(LongSumReducer.class);
    job.setNumReduceTasks(1);
    job.setOutputKeyClass(NullWritable.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.setInputPaths(job, new Path(folder, "ranges"));
    FileOutputFormat.setOutputPath(job, new Path(folder, "hits"));
    FileOutputFormat.setCompressOutput(job, false);
    Examples.finish(job);
    try (FSDataInputStream sum = FileSystem.get(conf).open(new Path(folder, "hits/part-r-00000"))) {
      return Long.parseLong(new String(sum.readAllBytes(), UTF_8).trim());
    }
  }
}
