package pydoopjobs.sandbox;

import static org.apache.hadoop.mapreduce.v2.jobhistory.JHAdminConfig.MR_HISTORY_ADDRESS;
import static org.apache.hadoop.mapreduce.v2.jobhistory.JHAdminConfig.MR_HISTORY_WEBAPP_ADDRESS;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer;

/** Serves the pages of the jobs that YARN has finished, for as long as the sandbox's HDFS lives. */
public final class History extends Daemon {
  private History(String home) {
    super("history", home);
  }

  public static void main(String[] args) {
    new History(args[0]).run();
  }

  @Override
  List<String> start() throws Exception {
    Configuration conf = OwnPagesOnly.guarded(new JobConf());
    conf.addResource("history-daemon.xml");
    JobHistoryServer server = new JobHistoryServer();
    server.init(conf);
    server.start();
    String pages = conf.get(MR_HISTORY_WEBAPP_ADDRESS);
    String service = "localhost:" + server.getClientService().getBindAddress().getPort();
    String before = new JobConf().getRaw(MR_HISTORY_ADDRESS);
    publish("mapred-site.xml", Map.of(MR_HISTORY_ADDRESS, service));
    Runtime.getRuntime().addShutdownHook(new Thread(() -> withdraw(before)));
    return List.of("JobHistoryServer\thttp://" + pages);
  }

  /** Removes our addresses from the settings, since another account may take these ports next. */
  private void withdraw(String addressBefore) {
    try {
      Files.deleteIfExists(home.resolve("run/history.ready"));
      publish("mapred-site.xml", Map.of(MR_HISTORY_ADDRESS, addressBefore));
    } catch (IOException failure) {
      failure.printStackTrace();
    }
  }
}
