package pydoopjobs.sandbox;

import static org.apache.hadoop.hdfs.DFSConfigKeys.DFS_NAMENODE_DU_RESERVED_DEFAULT;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.SafeModeAction;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;

/**
 * Runs a NameNode and a DataNode. The arguments are the sandbox's folder, and the idle seconds
 * after which to stop.
 */
public final class Hdfs extends Daemon {
  private static final long BLOCK_REPORT_MILLIS = 10_000;
  // `hdfs fsck` uses this address.
  private static final String WEB_ADDRESS = "dfs.namenode.http-address";
  private final long idleMillis;
  private FileChannel busy;
  private NameNode nameNode;
  private DataNode dataNode;
  private boolean wasFull;

  private Hdfs(String home, long idleMillis) {
    super("hdfs", home);
    this.idleMillis = idleMillis;
  }

  public static void main(String[] args) {
    new Hdfs(args[0], 1000 * Long.parseLong(args[1])).run();
  }

  @Override
  List<String> start() throws Exception {
    Configuration conf = OwnPagesOnly.guarded(new HdfsConfiguration());
    conf.set("dfs.datanode.data.dir", "file://" + home.resolve("hdfs/data"));
    Path names = home.resolve("hdfs/name");
    if (!Files.exists(names)) {
      format(conf, names);
    }
    conf.set("dfs.namenode.name.dir", names.toUri().toString());
    nameNode = NameNode.createNameNode(new String[0], conf);
    String address = "hdfs://localhost:" + nameNode.getNameNodeAddress().getPort();
    conf.set("fs.defaultFS", address);
    String pages = "localhost:" + nameNode.getHttpAddress().getPort();
    conf.set(WEB_ADDRESS, pages);
    dataNode = DataNode.createDataNode(new String[0], conf);
    while (!dataNode.isDatanodeFullyStarted()
        || nameNode.getNamesystem().getNumLiveDataNodes() == 0) {
      if (!dataNode.isDatanodeUp()) {
        throw new IllegalStateException("the DataNode could not open its storage");
      }
      Thread.sleep(20);
    }
    long deadline = System.currentTimeMillis() + BLOCK_REPORT_MILLIS;
    while (nameNode.isInSafeMode() && System.currentTimeMillis() < deadline) {
      Thread.sleep(20);
    }
    // A block that a power cut lost would otherwise keep all the other files read-only for good.
    allowWritesIfThereIsRoom();
    wasFull = nameNode.isInSafeMode();
    FileSystem files = FileSystem.get(conf);
    if (!nameNode.isInSafeMode()) {
      files.mkdirs(files.getHomeDirectory());
    }
    publish("hdfs-site.xml", Map.of(WEB_ADDRESS, pages));
    publish("core-site.xml", Map.of("fs.defaultFS", address));
    Path port = home.resolve("run/shell-" + ProcessHandle.current().pid());
    Files.writeString(port, String.valueOf(FileShell.serve()));
    port.toFile().deleteOnExit();
    return List.of("HDFS\t" + address, "NameNode\thttp://" + pages);
  }

  /**
   * Leaves safe mode if the disk has room. A NameNode whose disk fills turns read-only, and then
   * waits for an administrator.
   */
  private void allowWritesIfThereIsRoom() throws IOException {
    if (nameNode.isInSafeMode()
        && home.toFile().getUsableSpace() > DFS_NAMENODE_DU_RESERVED_DEFAULT) {
      nameNode.getRpcServer().setSafeMode(SafeModeAction.SAFEMODE_LEAVE, false);
    }
  }

  /**
   * Formats in a temporary folder, so that an interrupted format is never taken for a file system.
   */
  private void format(Configuration conf, Path names) throws Exception {
    if (Files.exists(home.resolve("hdfs/data/current"))) {
      throw new IllegalStateException(names + " is gone, but the blocks beside it are not");
    }
    Path partial = home.resolve("hdfs/formatting");
    FileUtil.fullyDelete(partial.toFile());
    Configuration formatting = new Configuration(conf);
    formatting.set("dfs.namenode.name.dir", partial.toUri().toString());
    NameNode.format(formatting);
    Files.move(partial, names);
  }

  /**
   * Waits until the sandbox has been idle for long enough. Commands share busy.lock while they run,
   * and touch it. Holding the lock here keeps new commands waiting.
   */
  @Override
  void waitUntilUnneeded() throws Exception {
    Path marker = home.resolve("run/busy.lock");
    busy = open("busy.lock");
    long lastUsed = System.currentTimeMillis();
    while (Files.exists(marker)) {
      FileLock unused = busy.tryLock();
      long now = System.currentTimeMillis();
      // Spark, for example, takes no lock.
      boolean isUsed = unused == null || dataNode.getXceiverCount() > 0;
      long touched = Math.max(marker.toFile().lastModified(), OwnPagesOnly.lastServed);
      lastUsed = isUsed ? now : Math.max(lastUsed, touched);
      if (now - lastUsed >= idleMillis) {
        return;
      }
      if (unused != null) {
        unused.release();
      }
      // Safe mode that the user entered with `dfsadmin -safemode enter` is left alone.
      if (wasFull || nameNode.getNamesystem().getSafemode().contains("Resources are low")) {
        allowWritesIfThereIsRoom();
        wasFull = nameNode.isInSafeMode();
      }
      Thread.sleep(250);
    }
  }
}
