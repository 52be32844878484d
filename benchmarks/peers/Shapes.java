import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * The peer of each job in `shapes`, with reused Writables, combiners, and keys that sort as bytes.
 * Arguments: JOB INPUT OUTPUT.
 */
public class Shapes extends Configured implements Tool {
  static final IntWritable ONE = new IntWritable(1);

  public static class Bigrams extends Mapper<Text, Text, Text, IntWritable> {
    final Text pair = new Text();

    @Override
    public void map(Text location, Text line, Context context)
        throws IOException, InterruptedException {
      List<String> tokens = Textbook.tokens(line.toString());
      for (int at = 1; at < tokens.size(); at++) {
        pair.set(tokens.get(at - 1) + "\t" + tokens.get(at));
        context.write(pair, ONE);
      }
    }
  }

  public static class Ends extends Mapper<Object, Text, IntWritable, IntWritable> {
    final IntWritable node = new IntWritable();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      for (String end : line.toString().split(" ")) {
        node.set(Integer.parseInt(end));
        context.write(node, ONE);
      }
    }
  }

  /** The key is the user, a comma and the time, which always has ten digits. */
  public static class ByUserAndTime extends Mapper<Object, Text, Text, Text> {
    static final int TIME = 11;
    final Text key = new Text();
    final Text page = new Text();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      int comma = line.find(",") + TIME;
      key.set(line.getBytes(), 0, comma);
      page.set(line.getBytes(), comma + 1, line.getLength() - comma - 1);
      context.write(key, page);
    }
  }

  public static class UserPartitioner extends Partitioner<Text, Text> {
    @Override
    public int getPartition(Text key, Text page, int reducers) {
      int hash = WritableComparator.hashBytes(key.getBytes(), key.getLength() - ByUserAndTime.TIME);
      return (hash & Integer.MAX_VALUE) % reducers;
    }
  }

  public static class SameUser extends WritableComparator {
    public SameUser() {
      super(Text.class);
    }

    @Override
    public int compare(
        byte[] one, int start, int size, byte[] other, int otherStart, int otherSize) {
      int unused = 1 + ByUserAndTime.TIME;
      return compareBytes(one, start + 1, size - unused, other, otherStart + 1, otherSize - unused);
    }
  }

  public static class ListPages extends Reducer<Text, Text, Text, Text> {
    static final byte[] SPACE = {' '};
    final Text user = new Text();
    final Text joined = new Text();

    @Override
    public void reduce(Text key, Iterable<Text> pages, Context context)
        throws IOException, InterruptedException {
      user.set(key.getBytes(), 0, key.getLength() - ByUserAndTime.TIME);
      joined.clear();
      for (Text page : pages) {
        joined.append(SPACE, 0, joined.getLength() == 0 ? 0 : 1);
        joined.append(page.getBytes(), 0, page.getLength());
      }
      context.write(user, joined);
    }
  }

  public static class Cut extends Mapper<Object, Text, Text, Text> {
    final Text key = new Text();
    final Text rest = new Text();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      key.set(line.getBytes(), 0, 10);
      rest.set(line.getBytes(), 10, line.getLength() - 10);
      context.write(key, rest);
    }
  }

  public static class Keep extends Mapper<Object, Text, Text, Text> {
    final Text user = new Text();
    final Text view = new Text();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split(",");
      if (fields[2].compareTo("/page/3") < 0) {
        user.set(fields[0]);
        view.set(fields[2] + "\t" + Long.parseLong(fields[1]));
        context.write(user, view);
      }
    }
  }

  public static class ParseRequest extends Mapper<Object, Text, Text, LongWritable> {
    final Matcher request =
        Pattern.compile("\\S+ \\S+ \\S+ \\[[^]]+\\] \"\\w+ (\\S+) [^\"]*\" (\\d+) (\\d+)")
            .matcher("");
    final Text key = new Text();
    final LongWritable sent = new LongWritable();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      if (request.reset(line.toString()).lookingAt()) {
        key.set(request.group(1) + "\t" + request.group(2));
        sent.set(Long.parseLong(request.group(3)));
        context.write(key, sent);
      }
    }
  }

  public static class Sale extends Mapper<Object, Text, Text, LongWritable> {
    final JsonFactory json = new JsonFactory();
    final Text product = new Text();
    final LongWritable sale = new LongWritable();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      long amount = 1;
      try (JsonParser order = json.createParser(line.getBytes(), 0, line.getLength())) {
        order.nextToken();
        while (order.nextToken() == JsonToken.FIELD_NAME) {
          String name = order.currentName();
          order.nextToken();
          if (name.equals("product")) {
            product.set(order.getText());
          } else if (name.equals("quantity") || name.equals("cents")) {
            amount *= order.getLongValue();
          } else {
            order.skipChildren();
          }
        }
      }
      sale.set(amount);
      context.write(product, sale);
    }
  }

  /** A map of its own is much quicker than Hadoop's MapWritable. */
  public static class Stripe implements Writable {
    final Map<String, Integer> counts = new HashMap<>();

    void addAll(Iterable<Stripe> stripes) {
      counts.clear();
      for (Stripe stripe : stripes) {
        stripe.counts.forEach((word, count) -> counts.merge(word, count, Integer::sum));
      }
    }

    @Override
    public void write(DataOutput out) throws IOException {
      WritableUtils.writeVInt(out, counts.size());
      for (Map.Entry<String, Integer> entry : counts.entrySet()) {
        out.writeUTF(entry.getKey());
        WritableUtils.writeVInt(out, entry.getValue());
      }
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      counts.clear();
      for (int left = WritableUtils.readVInt(in); left > 0; left--) {
        counts.put(in.readUTF(), WritableUtils.readVInt(in));
      }
    }
  }

  public static class MakeStripes extends Mapper<Text, Text, Text, Stripe> {
    final Text word = new Text();
    final Stripe stripe = new Stripe();

    @Override
    public void map(Text location, Text line, Context context)
        throws IOException, InterruptedException {
      List<String> tokens = Textbook.tokens(line.toString());
      for (int at = 0; at + 1 < tokens.size(); at++) {
        stripe.counts.clear();
        for (String next : tokens.subList(at + 1, Math.min(at + 3, tokens.size()))) {
          stripe.counts.merge(next, 1, Integer::sum);
        }
        word.set(tokens.get(at));
        context.write(word, stripe);
      }
    }
  }

  public static class AddStripes extends Reducer<Text, Stripe, Text, Stripe> {
    @Override
    public void reduce(Text word, Iterable<Stripe> stripes, Context context)
        throws IOException, InterruptedException {
      Stripe total = new Stripe();
      total.addAll(stripes);
      context.write(word, total);
    }
  }

  public static class MeasureStripes extends Reducer<Text, Stripe, Text, Text> {
    final Text measures = new Text();

    @Override
    public void reduce(Text word, Iterable<Stripe> stripes, Context context)
        throws IOException, InterruptedException {
      Stripe total = new Stripe();
      total.addAll(stripes);
      long sum = 0;
      for (int count : total.counts.values()) {
        sum += count;
      }
      measures.set(total.counts.size() + "\t" + sum);
      context.write(word, measures);
    }
  }

  public static class Range implements Writable {
    int low;
    int high;

    @Override
    public void write(DataOutput out) throws IOException {
      out.writeInt(low);
      out.writeInt(high);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      low = in.readInt();
      high = in.readInt();
    }

    @Override
    public String toString() {
      return low + "\t" + high;
    }
  }

  public static class ReadRange extends Mapper<Object, Text, Text, Range> {
    final Text day = new Text();
    final Range range = new Range();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split(",");
      if (!fields[1].equals("day")) {
        day.set(fields[1]);
        range.low = Integer.parseInt(fields[2]);
        range.high = range.low;
        context.write(day, range);
      }
    }
  }

  public static class Widen extends Reducer<Text, Range, Text, Range> {
    final Range whole = new Range();

    @Override
    public void reduce(Text day, Iterable<Range> ranges, Context context)
        throws IOException, InterruptedException {
      whole.low = Integer.MAX_VALUE;
      whole.high = Integer.MIN_VALUE;
      for (Range range : ranges) {
        whole.low = Math.min(whole.low, range.low);
        whole.high = Math.max(whole.high, range.high);
      }
      context.write(day, whole);
    }
  }

  public static class Amount extends Mapper<Object, Text, Text, IntWritable> {
    final Text key = new Text();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split(",");
      if (!fields[1].equals("day")) {
        key.set(LocalDate.parse(fields[1]).getYear() + "\t" + Double.parseDouble(fields[3]));
        context.write(key, ONE);
      }
    }
  }

  public static class Grep extends Mapper<Object, Text, Text, NullWritable> {
    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      if (line.toString().contains("timeout")) {
        context.write(line, NullWritable.get());
      }
    }
  }

  public static class Fare extends Mapper<Object, Text, Text, DoubleWritable> {
    static final DateTimeFormatter FORM = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss");
    final Text key = new Text();
    final DoubleWritable fare = new DoubleWritable();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split(",");
      if (!fields[1].equals("start")) {
        key.set(fields[5] + "\t" + LocalDateTime.parse(fields[1], FORM).getHour());
        fare.set(Double.parseDouble(fields[9]));
        context.write(key, fare);
      }
    }
  }

  public static class AddFares extends Reducer<Text, DoubleWritable, Text, DoubleWritable> {
    @Override
    public void reduce(Text key, Iterable<DoubleWritable> fares, Context context)
        throws IOException, InterruptedException {
      double total = 0;
      for (DoubleWritable fare : fares) {
        total += fare.get();
      }
      context.write(key, new DoubleWritable(total));
    }
  }

  public static class Temperature extends Mapper<Object, Text, Text, IntWritable> {
    final Text year = new Text();
    final IntWritable tenths = new IntWritable();

    @Override
    public void map(Object offset, Text record, Context context)
        throws IOException, InterruptedException {
      String line = record.toString();
      if ("01459".indexOf(line.charAt(92)) >= 0) {
        year.set(line.substring(15, 19));
        tenths.set(Integer.parseInt(line.substring(87, 92)));
        context.write(year, tenths);
      }
    }
  }

  public static class Highest extends Reducer<Text, IntWritable, Text, IntWritable> {
    @Override
    public void reduce(Text year, Iterable<IntWritable> readings, Context context)
        throws IOException, InterruptedException {
      int highest = Integer.MIN_VALUE;
      for (IntWritable reading : readings) {
        highest = Math.max(highest, reading.get());
      }
      context.write(year, new IntWritable(highest));
    }
  }

  public static class Mean implements Writable {
    long total;
    long count;

    @Override
    public void write(DataOutput out) throws IOException {
      out.writeLong(total);
      out.writeLong(count);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      total = in.readLong();
      count = in.readLong();
    }

    @Override
    public String toString() {
      return Long.toString(total / count);
    }
  }

  public static class Time extends Mapper<Object, Text, Text, Mean> {
    final Text page = new Text();
    final Mean one = new Mean();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split(",");
      page.set(fields[2]);
      one.total = Long.parseLong(fields[1]);
      one.count = 1;
      context.write(page, one);
    }
  }

  public static class AddMeans extends Reducer<Text, Mean, Text, Mean> {
    @Override
    public void reduce(Text page, Iterable<Mean> means, Context context)
        throws IOException, InterruptedException {
      Mean all = new Mean();
      for (Mean some : means) {
        all.total += some.total;
        all.count += some.count;
      }
      context.write(page, all);
    }
  }

  public static class ByCount extends Mapper<Text, IntWritable, IntWritable, IntWritable> {
    @Override
    public void map(Text word, IntWritable count, Context context)
        throws IOException, InterruptedException {
      context.write(count, ONE);
    }
  }

  public static class Vector implements Writable {
    final long[] coordinates = new long[8];

    @Override
    public void write(DataOutput out) throws IOException {
      for (long coordinate : coordinates) {
        out.writeLong(coordinate);
      }
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      for (int at = 0; at < coordinates.length; at++) {
        coordinates[at] = in.readLong();
      }
    }

    @Override
    public String toString() {
      return Arrays.stream(coordinates).mapToObj(Long::toString).collect(Collectors.joining("\t"));
    }
  }

  public static class Point extends Mapper<Object, Text, IntWritable, Vector> {
    final IntWritable cluster = new IntWritable();
    final Vector point = new Vector();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split(" ");
      cluster.set(Integer.parseInt(fields[0]));
      Arrays.setAll(point.coordinates, at -> Long.parseLong(fields[at + 1]));
      context.write(cluster, point);
    }
  }

  public static class AddVectors extends Reducer<IntWritable, Vector, IntWritable, Vector> {
    @Override
    public void reduce(IntWritable cluster, Iterable<Vector> points, Context context)
        throws IOException, InterruptedException {
      Vector sum = new Vector();
      for (Vector point : points) {
        Arrays.setAll(sum.coordinates, at -> sum.coordinates[at] + point.coordinates[at]);
      }
      context.write(cluster, sum);
    }
  }

  public static class BySection extends Mapper<Object, Text, IntWritable, Text> {
    final IntWritable section = new IntWritable();
    final Text user = new Text();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split(",");
      section.set(Integer.parseInt(fields[2].substring("/page/".length())) / 625);
      user.set(fields[0]);
      context.write(section, user);
    }
  }

  public static class Distinct extends Reducer<IntWritable, Text, IntWritable, IntWritable> {
    @Override
    public void reduce(IntWritable section, Iterable<Text> users, Context context)
        throws IOException, InterruptedException {
      Set<String> seen = new HashSet<>();
      for (Text user : users) {
        seen.add(user.toString());
      }
      context.write(section, new IntWritable(seen.size()));
    }
  }

  public static class ByText extends Mapper<Text, Text, Text, IntWritable> {
    @Override
    public void map(Text location, Text line, Context context)
        throws IOException, InterruptedException {
      context.write(line, ONE);
    }
  }

  public static class Often extends Reducer<Text, IntWritable, Text, IntWritable> {
    @Override
    public void reduce(Text line, Iterable<IntWritable> counts, Context context)
        throws IOException, InterruptedException {
      int sum = 0;
      for (IntWritable count : counts) {
        sum += count.get();
      }
      if (sum > 7) {
        context.write(line, new IntWritable(sum));
      }
    }
  }

  public static class Reverse extends Mapper<Object, Text, IntWritable, IntWritable> {
    final IntWritable source = new IntWritable();
    final IntWritable target = new IntWritable();

    @Override
    public void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] ends = line.toString().split(" ");
      source.set(Integer.parseInt(ends[0]));
      target.set(Integer.parseInt(ends[1]));
      context.write(target, source);
    }
  }

  public static class ListSources extends Reducer<IntWritable, IntWritable, IntWritable, Text> {
    final Text joined = new Text();
    int[] found = new int[16];

    @Override
    public void reduce(IntWritable target, Iterable<IntWritable> sources, Context context)
        throws IOException, InterruptedException {
      int count = 0;
      for (IntWritable source : sources) {
        found = count < found.length ? found : Arrays.copyOf(found, 2 * count);
        found[count++] = source.get();
      }
      Arrays.sort(found, 0, count);
      StringBuilder text = new StringBuilder();
      for (int at = 0; at < count; at++) {
        text.append(at == 0 ? "" : " ").append(found[at]);
      }
      joined.set(text.toString());
      context.write(target, joined);
    }
  }

  @SuppressWarnings("rawtypes")
  Job job(Class<? extends Mapper> mapper, Class<?> key, Class<?> value) throws IOException {
    Job job = Job.getInstance(getConf(), mapper.getSimpleName());
    job.setJarByClass(Shapes.class);
    job.setMapperClass(mapper);
    job.setOutputKeyClass(key);
    job.setOutputValueClass(value);
    return job;
  }

  @SuppressWarnings("rawtypes")
  static Job reduced(Job job, Class<? extends Reducer> combiner, Class<? extends Reducer> reducer) {
    if (combiner != null) {
      job.setCombinerClass(combiner);
    }
    job.setReducerClass(reducer);
    return job;
  }

  static Job summed(Job job) {
    boolean isLong = job.getOutputValueClass() == LongWritable.class;
    return isLong
        ? reduced(job, LongSumReducer.class, LongSumReducer.class)
        : reduced(job, IntSumReducer.class, IntSumReducer.class);
  }

  static Job onBooks(Job job) {
    job.setInputFormatClass(KeyValueTextInputFormat.class);
    return job;
  }

  Job named(String name) throws IOException {
    switch (name) {
      case "bigrams":
        return onBooks(summed(job(Bigrams.class, Text.class, IntWritable.class)));
      case "degrees":
        return summed(job(Ends.class, IntWritable.class, IntWritable.class));
      case "sessions":
        Job sessions =
            reduced(job(ByUserAndTime.class, Text.class, Text.class), null, ListPages.class);
        sessions.setPartitionerClass(UserPartitioner.class);
        sessions.setGroupingComparatorClass(SameUser.class);
        return sessions;
      case "sorting":
        return job(Cut.class, Text.class, Text.class);
      case "filtering":
        Job filtering = job(Keep.class, Text.class, Text.class);
        filtering.setNumReduceTasks(0);
        return filtering;
      case "weblog":
        return summed(job(ParseRequest.class, Text.class, LongWritable.class));
      case "orders":
        return summed(job(Sale.class, Text.class, LongWritable.class));
      case "stripes":
        return onBooks(
            reduced(
                job(MakeStripes.class, Text.class, Stripe.class),
                AddStripes.class,
                MeasureStripes.class));
      case "weather":
        return reduced(job(ReadRange.class, Text.class, Range.class), Widen.class, Widen.class);
      case "rainfall":
        return summed(job(Amount.class, Text.class, IntWritable.class));
      case "vectors":
        return reduced(
            job(Point.class, IntWritable.class, Vector.class), AddVectors.class, AddVectors.class);
      case "visitors":
        return reduced(job(BySection.class, IntWritable.class, Text.class), null, Distinct.class);
      case "repeats":
        return onBooks(
            reduced(
                job(ByText.class, Text.class, IntWritable.class),
                IntSumReducer.class,
                Often.class));
      case "grep":
        Job grep = job(Grep.class, Text.class, NullWritable.class);
        grep.setNumReduceTasks(0);
        return grep;
      case "fares":
        return reduced(
            job(Fare.class, Text.class, DoubleWritable.class), AddFares.class, AddFares.class);
      case "maximum":
        return reduced(
            job(Temperature.class, Text.class, IntWritable.class), Highest.class, Highest.class);
      case "mean":
        return reduced(job(Time.class, Text.class, Mean.class), AddMeans.class, AddMeans.class);
      case "followers":
        return reduced(
            job(Reverse.class, IntWritable.class, IntWritable.class), null, ListSources.class);
      default:
        throw new IllegalArgumentException(name);
    }
  }

  static boolean complete(Job job, Path input, Path output) throws Exception {
    FileInputFormat.addInputPath(job, input);
    FileOutputFormat.setOutputPath(job, output);
    return job.waitForCompletion(false);
  }

  boolean histogram(Path input, Path output) throws Exception {
    Job counting = onBooks(summed(job(Textbook.CountTokens.class, Text.class, IntWritable.class)));
    counting.setOutputFormatClass(SequenceFileOutputFormat.class);
    Job grouping = summed(job(ByCount.class, IntWritable.class, IntWritable.class));
    grouping.setInputFormatClass(SequenceFileInputFormat.class);
    Path counts = output.suffix("-counts");
    boolean succeeded = complete(counting, input, counts) && complete(grouping, counts, output);
    counts.getFileSystem(getConf()).delete(counts, true);
    return succeeded;
  }

  @Override
  public int run(String[] args) throws Exception {
    Path input = new Path(args[1]);
    Path output = new Path(args[2]);
    boolean isChain = args[0].equals("histogram");
    return (isChain ? histogram(input, output) : complete(named(args[0]), input, output)) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Shapes(), args));
  }
}
