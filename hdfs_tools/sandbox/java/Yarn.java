package pydoopjobs.sandbox;

import java.nio.channels.FileChannel;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/** A ResourceManager and a NodeManager on free ports, for as long as the sandbox's HDFS lives. */
public final class Yarn extends Daemon {
  private static final List<String> ADDRESSES =
      List.of(
          YarnConfiguration.RM_ADDRESS,
          YarnConfiguration.RM_SCHEDULER_ADDRESS,
          YarnConfiguration.RM_RESOURCE_TRACKER_ADDRESS,
          YarnConfiguration.RM_ADMIN_ADDRESS,
          YarnConfiguration.RM_WEBAPP_ADDRESS);

  private Yarn(String home) {
    super("yarn", home);
  }

  public static void main(String[] args) {
    new Yarn(args[0]).run();
  }

  @Override
  void start() throws Exception {
    FileUtil.fullyDelete(home.resolve("tmp/yarn").toFile());
    Configuration conf = new YarnConfiguration();
    conf.addResource("yarn-daemon.xml");
    ADDRESSES.forEach(key -> conf.set(key, "127.0.0.1:0"));
    ResourceManager resourceManager = new ResourceManager();
    resourceManager.init(conf);
    resourceManager.start();
    Configuration bound = resourceManager.getConfig();
    NodeManager nodeManager = new NodeManager();
    nodeManager.init(new YarnConfiguration(bound));
    nodeManager.start();
    while (resourceManager.getResourceScheduler().getNumClusterNodes() == 0) {
      Thread.sleep(20);
    }
    Runtime.getRuntime().addShutdownHook(new Thread(Yarn::endContainers));
    Map<String, String> settings = new HashMap<>();
    ADDRESSES.forEach(key -> settings.put(key, bound.get(key)));
    publish("yarn-site.xml", settings);
  }

  private static void endContainers() {
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
  }

  @Override
  void waitUntilUnneeded() throws Exception {
    try (FileChannel hdfs = open("hdfs.lock")) {
      hdfs.lock();
    }
  }
}
