package pydoopjobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileDescriptor;
import java.io.FileNotFoundException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options.Rename;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.Trash;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.client.api.YarnClient;

/**
 * Serves the requests of agent.py on a cluster, through Hadoop's Java client. A message is a
 * number, a count of fields, and each field after its length. A request's first field is a verb. An
 * answer's first field is empty, or else describes a failure.
 */
public final class Agent {
  // The settings that a client needs to find and read HDFS. None of them holds a secret.
  private static final String SETTINGS =
      "^(fs\\.defaultFS|hadoop\\.security\\.authentication|dfs\\.(nameservices|ha\\.namenodes\\..*"
          + "|namenode\\.rpc-address\\..*|client\\.use\\.datanode\\.hostname))$";
  private static final Map<String, OutputStream> DRAFTS = new ConcurrentHashMap<>();
  private static Configuration conf;

  private Agent() {}

  public static void main(String[] args) throws IOException {
    DataOutputStream out =
        new DataOutputStream(new BufferedOutputStream(new FileOutputStream(FileDescriptor.out)));
    System.setOut(System.err);
    out.write("\npydoop-jobs agent\n".getBytes(UTF_8));
    out.flush();
    DataInputStream in = new DataInputStream(new BufferedInputStream(System.in));
    ExecutorService threads = Executors.newCachedThreadPool();
    try {
      while (true) {
        int number = in.readInt();
        byte[][] request = new byte[in.readInt()][];
        for (int field = 0; field < request.length; field++) {
          in.readFully(request[field] = new byte[in.readInt()]);
        }
        threads.execute(() -> answer(out, number, request));
      }
    } finally {
      Runtime.getRuntime().halt(0); // The client is gone.
    }
  }

  private static void answer(DataOutputStream out, int number, byte[][] request) {
    List<Object> fields = new ArrayList<>(Arrays.asList(""));
    try {
      obey(request, fields);
    } catch (Throwable failure) {
      failure.printStackTrace();
      fields =
          Arrays.asList(failure instanceof FileNotFoundException ? "missing" : "failed", failure);
    }
    synchronized (out) {
      try {
        out.writeInt(number);
        out.writeInt(fields.size());
        for (Object field : fields) {
          byte[] bytes =
              field instanceof byte[] ? (byte[]) field : String.valueOf(field).getBytes(UTF_8);
          out.writeInt(bytes.length);
          out.write(bytes);
        }
        out.flush();
      } catch (IOException gone) {
        Runtime.getRuntime().halt(0);
      }
    }
  }

  private static synchronized Configuration conf() throws IOException {
    if (conf == null) {
      HdfsConfiguration.init();
      Configuration loaded = new JobConf();
      UserGroupInformation user = UserGroupInformation.getCurrentUser();
      // Check for a Kerberos login first. Without one, a client with a standby NameNode would try
      // each NameNode in turn, for minutes.
      if (UserGroupInformation.isSecurityEnabled()
          && !UserGroupInformation.getLoginUser().hasKerberosCredentials()
          && user.getTokens().isEmpty()) {
        throw new IOException("Failed to find any Kerberos tgt");
      }
      conf = loaded;
    }
    return conf;
  }

  private static void obey(byte[][] request, List<Object> answer) throws Exception {
    String verb = new String(request[0], UTF_8);
    String name = new String(request[1], UTF_8);
    if (verb.equals("write")) {
      DRAFTS.get(name).write(request[2]);
      return;
    }
    String[] more = new String[request.length - 2];
    for (int field = 0; field < more.length; field++) {
      more[field] = new String(request[field + 2], UTF_8);
    }
    if (verb.equals("settings")) {
      answer.add(FileSystem.get(conf()).getHomeDirectory().toUri().getPath());
      conf()
          .getValByRegex(SETTINGS)
          .forEach((key, value) -> answer.addAll(Arrays.asList(key, value)));
    } else if (verb.equals("nodes") || verb.equals("kill")) {
      askYarn(verb, name, answer);
    } else {
      Path path = Places.of(name);
      onFile(verb, path.getFileSystem(conf()), path, more, answer);
    }
  }

  private static void askYarn(String verb, String application, List<Object> answer)
      throws Exception {
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(conf());
      yarn.start();
      if (verb.equals("kill")) {
        yarn.killApplication(ApplicationId.fromString(application));
        return;
      }
      for (NodeReport node : yarn.getNodeReports(NodeState.RUNNING)) {
        answer.addAll(
            Arrays.asList(
                node.getCapability().getVirtualCores(), node.getCapability().getMemorySize()));
      }
    }
  }

  private static void onFile(
      String verb, FileSystem files, Path path, String[] more, List<Object> answer)
      throws Exception {
    switch (verb) {
      case "status":
        describe(answer, files.getFileStatus(path));
        break;
      case "list":
        describe(answer, files.listStatus(path));
        break;
      case "glob":
        FileStatus[] found = files.globStatus(path);
        describe(answer, found == null ? new FileStatus[0] : found);
        break;
      case "size":
        answer.add(files.getContentSummary(path).getLength());
        break;
      case "read":
        try (FSDataInputStream in = files.open(path)) {
          byte[] bytes = new byte[Integer.parseInt(more[1])];
          in.readFully(Long.parseLong(more[0]), bytes);
          answer.add(bytes);
        }
        break;
      case "create":
        long block = more[0].isEmpty() ? files.getDefaultBlockSize(path) : Long.parseLong(more[0]);
        DRAFTS.put(
            more[1], files.create(path, false, 1 << 16, files.getDefaultReplication(path), block));
        break;
      case "close":
        DRAFTS.remove(more[0]).close();
        break;
      case "rename":
        rename(files, path, Places.of(more[0]), Boolean.parseBoolean(more[1]));
        break;
      case "folder":
        files.mkdirs(path, new FsPermission(Short.parseShort(more[0])));
        break;
      case "trash":
        if (!Trash.moveToAppropriateTrash(files, path, conf())) {
          files.delete(path, true);
        }
        break;
      case "delete":
        files.delete(path, true);
        break;
      default:
        throw new IllegalArgumentException(verb);
    }
  }

  private static void rename(FileSystem files, Path old, Path now, boolean overwrite)
      throws Exception {
    if (!files.getUri().equals(now.getFileSystem(conf()).getUri())) {
      throw new IOException("that is another file system");
    }
    // The `rename` that can overwrite is protected, and has a public form only from Hadoop 3.3.2
    // on.
    Method rename =
        FileSystem.class.getDeclaredMethod("rename", Path.class, Path.class, Rename[].class);
    rename.setAccessible(true);
    try {
      rename.invoke(files, old, now, new Rename[] {overwrite ? Rename.OVERWRITE : Rename.NONE});
    } catch (InvocationTargetException failure) {
      throw (Exception) failure.getCause();
    }
  }

  private static void describe(List<Object> answer, FileStatus... statuses) {
    for (FileStatus status : statuses) {
      answer.add(status.getPath().toUri().getPath());
      answer.addAll(
          Arrays.asList(status.isDirectory(), status.getLen(), status.getModificationTime()));
      answer.addAll(
          Arrays.asList(
              status.getBlockSize(), status.getReplication(), String.valueOf(status.getOwner())));
    }
  }
}
