package pydoopjobs.sandbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSError;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs one `hadoop fs` command with Hadoop's shell, in a JVM that is already up. file_shell.py is
 * the client, and describes the messages.
 */
final class FileShell {
  private static final int WANTS_INPUT = 0;
  private static final int OUTPUT = 1;
  private static final int ERRORS = 2;
  private static final int STATUS = 3;
  private static final int DECLINED = 4;
  private static final int LONGEST_MESSAGE = 64 << 20;

  private final DataInputStream fromClient;
  private final DataOutputStream toClient;
  private final BlockingQueue<byte[]> input = new LinkedBlockingQueue<>();

  private FileShell(Socket client) throws IOException {
    client.setTcpNoDelay(true);
    fromClient = new DataInputStream(new BufferedInputStream(client.getInputStream()));
    toClient = new DataOutputStream(new BufferedOutputStream(client.getOutputStream()));
  }

  /** Starts to accept commands, each in a new thread, and returns the port. */
  static int serve() throws IOException {
    ServerSocket server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    ThreadStreams.install();
    inBackground(
        () -> {
          while (true) {
            Socket client = server.accept();
            inBackground(
                () -> {
                  try (client) {
                    new FileShell(client).obey();
                  }
                });
          }
        });
    return server.getLocalPort();
  }

  private interface Work {
    void run() throws Exception;
  }

  private static void inBackground(Work work) {
    Thread thread =
        new Thread(
            () -> {
              try {
                work.run();
              } catch (Exception failure) {
                System.err.println("A `hadoop fs` ended early: " + failure);
              }
            });
    thread.setDaemon(true);
    thread.start();
  }

  /** Returns what a new JVM would inherit from its caller, and this running JVM cannot change. */
  private static String surroundings() throws IOException {
    Object mounts = Files.readSymbolicLink(java.nio.file.Path.of("/proc/self/ns/mnt"));
    return mounts + " " + System.getenv().getOrDefault("TZ", "");
  }

  private void obey() throws Exception {
    String[] fields = new String(receive(), UTF_8).split("\0", -1);
    if (!fields[0].equals(surroundings())) {
      send(DECLINED, new byte[0], 0, 0);
      return;
    }
    Path folder = new Path("file", null, fields[1]);
    String[] arguments = Arrays.copyOfRange(fields, 2, fields.length);
    Thread command = Thread.currentThread();
    inBackground(() -> readUntilTheClientEnds(command));
    // Hadoop caches a file system for each user object, so a new object shares none.
    UserGroupInformation user =
        UserGroupInformation.createRemoteUser(UserGroupInformation.getCurrentUser().getUserName());
    ThreadStreams.redirect(new Input(), printer(OUTPUT), printer(ERRORS));
    int status;
    try {
      status = user.doAs((PrivilegedExceptionAction<Integer>) () -> run(folder, arguments));
    } finally {
      ThreadStreams.restore();
      Thread.interrupted(); // Closing removes a half-written file, which needs to wait for HDFS.
      FileSystem.closeAllForUGI(user);
    }
    send(STATUS, new byte[] {(byte) status}, 0, 1);
  }

  private static int run(Path folder, String[] arguments) throws Exception {
    Configuration conf = new Configuration();
    FileSystem.getLocal(conf).setWorkingDirectory(folder);
    try {
      return ToolRunner.run(conf, new FsShell(), arguments);
    } catch (FSError failure) { // Hadoop treats a failed local write, as on a full disk, as fatal.
      System.err.println(arguments[0].substring(1) + ": " + failure.getCause().getMessage());
      return 1;
    }
  }

  private void readUntilTheClientEnds(Thread command) {
    try {
      while (true) {
        input.add(receive());
      }
    } catch (IOException ended) {
      command.interrupt(); // This has the effect of Ctrl-C on a separate JVM.
    }
  }

  private byte[] receive() throws IOException {
    int size = fromClient.readInt();
    if (size < 0 || size > LONGEST_MESSAGE) { // This happens when a browser connects to this port.
      throw new IOException("that is no client of ours");
    }
    byte[] message = new byte[size];
    fromClient.readFully(message);
    return message;
  }

  private synchronized void send(int kind, byte[] data, int start, int size) throws IOException {
    toClient.writeByte(kind);
    toClient.writeInt(size);
    toClient.write(data, start, size);
    toClient.flush();
  }

  private PrintStream printer(int kind) {
    OutputStream messages =
        new OutputStream() {
          @Override
          public void write(int one) throws IOException {
            write(new byte[] {(byte) one}, 0, 1);
          }

          @Override
          public void write(byte[] data, int start, int size) throws IOException {
            send(kind, data, start, size);
          }
        };
    return new PrintStream(messages, false, UTF_8);
  }

  /**
   * The command's standard input. It asks the client for bytes only when it is read, since a loop
   * in the user's shell may need the same input.
   */
  private final class Input extends InputStream {
    private InputStream latest = InputStream.nullInputStream();

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] buffer, int start, int size) throws IOException {
      if (latest.available() == 0) {
        send(WANTS_INPUT, buffer, 0, 0);
        try {
          latest = new ByteArrayInputStream(input.take());
        } catch (InterruptedException ended) {
          throw new InterruptedIOException("the command was interrupted");
        }
      }
      return latest.read(buffer, start, size);
    }
  }
}
