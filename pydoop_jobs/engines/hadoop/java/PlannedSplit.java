package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapreduce.InputSplit;

/** The ranges of files that one map task reads. runner/splits.py writes this format. */
public final class PlannedSplit extends InputSplit implements Writable {
  static final class Piece {
    final String path;
    final long start;
    final long end;
    final boolean isExact; // If false, the range stands for the lines that start in it.
    final boolean isLast; // Whether this is the last of the ranges that Python takes as one piece.

    Piece(DataInput in) throws IOException {
      path = new String(readBytes(in), UTF_8);
      start = in.readLong();
      end = in.readLong();
      isExact = in.readBoolean();
      isLast = in.readBoolean();
    }

    Path file() {
      return Places.of(path);
    }
  }

  final List<Piece> pieces = new ArrayList<>();
  String[] hosts = {};
  private byte[] forPython = {};

  @Override
  public void readFields(DataInput in) throws IOException {
    forPython = readBytes(in);
    for (int left = in.readInt(); left > 0; left--) {
      pieces.add(new Piece(in));
    }
  }

  @Override
  public void write(DataOutput out) throws IOException {
    writeBytes(out, forPython);
    out.writeInt(pieces.size());
    for (Piece piece : pieces) {
      writeBytes(out, piece.path.getBytes(UTF_8));
      out.writeLong(piece.start);
      out.writeLong(piece.end);
      out.writeBoolean(piece.isExact);
      out.writeBoolean(piece.isLast);
    }
  }

  private static byte[] readBytes(DataInput in) throws IOException {
    byte[] bytes = new byte[in.readInt()];
    in.readFully(bytes);
    return bytes;
  }

  private static void writeBytes(DataOutput out, byte[] bytes) throws IOException {
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  @Override
  public long getLength() {
    long length = 0;
    for (Piece piece : pieces) {
      length += piece.end - piece.start;
    }
    return length;
  }

  @Override
  public String[] getLocations() {
    return hosts;
  }
}
