package pydoopjobs;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.FileInputStream;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.security.TokenCache;

/**
 * Hands Python raw bytes in large records, keyed by their offset. An empty record ends a piece. A
 * piece holds the lines that start inside its range.
 */
public final class PlannedInput extends InputFormat<LongWritable, BytesWritable> {
  private static final int RECORD_BYTES = 256 << 10;

  @Override
  public List<InputSplit> getSplits(JobContext job) throws IOException {
    Configuration conf = job.getConfiguration();
    Map<URI, Path> systems = new HashMap<>();
    List<InputSplit> splits = new ArrayList<>();
    try (DataInputStream plan =
        new DataInputStream(
            new BufferedInputStream(new FileInputStream(conf.getRaw("pydoop.jobs.splits"))))) {
      while (plan.available() > 0) {
        PlannedSplit split = new PlannedSplit();
        split.readFields(plan);
        for (PlannedSplit.Piece piece : split.pieces) {
          systems.put(piece.file().toUri().resolve("/"), piece.file());
        }
        if (!split.pieces.isEmpty()) {
          PlannedSplit.Piece first = split.pieces.get(0);
          FileSystem files = first.file().getFileSystem(conf);
          for (BlockLocation block : files.getFileBlockLocations(first.file(), first.start, 1)) {
            split.hosts = block.getHosts();
          }
        }
        splits.add(split);
      }
    }
    TokenCache.obtainTokensForNamenodes(
        job.getCredentials(), systems.values().toArray(new Path[0]), conf);
    return splits;
  }

  @Override
  public RecordReader<LongWritable, BytesWritable> createRecordReader(
      InputSplit split, TaskAttemptContext context) {
    return new Reader();
  }

  private static final class Reader extends RecordReader<LongWritable, BytesWritable> {
    private final byte[] buffer = new byte[RECORD_BYTES];
    private final LongWritable offset = new LongWritable();
    private final BytesWritable record = new BytesWritable(buffer);
    private Configuration conf;
    private Iterator<PlannedSplit.Piece> pieces;
    private PlannedSplit.Piece piece;
    private FSDataInputStream in;
    private long position;
    private boolean pieceEnded;
    private long total;
    private long sent;

    @Override
    public void initialize(InputSplit split, TaskAttemptContext context) throws IOException {
      conf = context.getConfiguration();
      pieces = ((PlannedSplit) split).pieces.iterator();
      total = Math.max(1, ((PlannedSplit) split).getLength());
    }

    @Override
    public boolean nextKeyValue() throws IOException {
      if (in == null) {
        if (!pieces.hasNext()) {
          return false;
        }
        open(pieces.next());
      }
      offset.set(position);
      int size = pieceEnded ? 0 : fill();
      if (size == 0 && position < piece.end) {
        throw new EOFException(
            String.format(
                "%s has changed since the job began: it ends after %,d bytes, and had at least %,d",
                piece.file(), position, piece.end));
      }
      // The line that holds the range's last byte is the piece's last.
      for (long at = Math.max(0, piece.end - 1 - position); !piece.isExact && at < size; at++) {
        if (buffer[(int) at] == '\n') {
          size = (int) at + 1;
          pieceEnded = true;
        }
      }
      record.setSize(size);
      position += size;
      sent += size;
      if (size == 0) {
        close();
      }
      return size > 0 || piece.isLast || nextKeyValue();
    }

    private void open(PlannedSplit.Piece next) throws IOException {
      piece = next;
      in = piece.file().getFileSystem(conf).open(piece.file());
      position = piece.start;
      if (piece.isExact) {
        in.seek(position);
      } else if (position > 0) {
        in.seek(position - 1);
        for (int read = in.read(); read >= 0 && read != '\n' && position < piece.end; position++) {
          read = in.read();
        }
      }
      pieceEnded = position >= piece.end;
    }

    private int fill() throws IOException {
      int size = 0;
      int wanted =
          (int) Math.min(buffer.length, piece.isExact ? piece.end - position : Long.MAX_VALUE);
      for (int read = 0; read >= 0 && size < wanted; size += Math.max(0, read)) {
        read = in.read(buffer, size, wanted - size);
      }
      return size;
    }

    @Override
    public LongWritable getCurrentKey() {
      return offset;
    }

    @Override
    public BytesWritable getCurrentValue() {
      return record;
    }

    @Override
    public float getProgress() {
      return Math.min(1f, (float) sent / total);
    }

    @Override
    public void close() throws IOException {
      if (in != null) {
        in.close();
        in = null;
      }
    }
  }
}
