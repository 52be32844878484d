package pydoopjobs.sandbox;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.function.Supplier;

/**
 * Gives a thread, and the threads that it starts, separate standard input, output and error
 * streams.
 */
final class ThreadStreams {
  private static final ThreadStreams THE_JVMS =
      new ThreadStreams(System.in, System.out, System.err);
  private static final ThreadLocal<ThreadStreams> CURRENT =
      new InheritableThreadLocal<>() {
        @Override
        protected ThreadStreams initialValue() {
          return THE_JVMS;
        }
      };

  private final InputStream in;
  private final PrintStream out;
  private final PrintStream err;

  private ThreadStreams(InputStream in, PrintStream out, PrintStream err) {
    this.in = in;
    this.out = out;
    this.err = err;
  }

  static void install() {
    System.setIn(new Input());
    System.setOut(new Output(() -> CURRENT.get().out));
    System.setErr(new Output(() -> CURRENT.get().err));
  }

  static void redirect(InputStream in, PrintStream out, PrintStream err) {
    CURRENT.set(new ThreadStreams(in, out, err));
  }

  static void restore() {
    CURRENT.remove();
  }

  private static final class Input extends InputStream {
    @Override
    public int read() throws IOException {
      return CURRENT.get().in.read();
    }

    @Override
    public int read(byte[] buffer, int start, int size) throws IOException {
      return CURRENT.get().in.read(buffer, start, size);
    }
  }

  /**
   * Writes to the current thread's stream. PrintStream's methods share one lock, so a slow reader
   * would hold up all the others.
   */
  private static final class Output extends PrintStream {
    private final Supplier<PrintStream> own;

    Output(Supplier<PrintStream> own) {
      super(OutputStream.nullOutputStream());
      this.own = own;
    }

    @Override
    public void write(int one) {
      own.get().write(one);
    }

    @Override
    public void write(byte[] data, int start, int size) {
      own.get().write(data, start, size);
    }

    @Override
    public void print(String text) {
      own.get().print(text);
    }

    @Override
    public void println() {
      own.get().println();
    }

    @Override
    public void println(String text) {
      own.get().println(text);
    }

    @Override
    public void println(Object item) {
      own.get().println(item);
    }

    @Override
    public PrintStream format(String format, Object... items) {
      return own.get().format(format, items);
    }

    @Override
    public boolean checkError() {
      return own.get().checkError();
    }

    @Override
    public void close() {}
  }
}
