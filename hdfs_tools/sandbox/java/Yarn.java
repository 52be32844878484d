package pydoopjobs.sandbox;

import static org.apache.hadoop.mapreduce.v2.jobhistory.JHAdminConfig.MR_HISTORY_WEBAPP_ADDRESS;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/** Runs a ResourceManager and a NodeManager, for as long as the sandbox's HDFS lives. */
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
  List<String> start() throws Exception {
    FileUtil.fullyDelete(home.resolve("tmp/yarn").toFile());
    Configuration conf = OwnPagesOnly.guarded(new YarnConfiguration());
    conf.addResource("yarn-daemon.xml");
    String history = HistoryLinks.serve(home.resolve("run/history.ready"));
    conf.set(YarnConfiguration.YARN_LOG_SERVER_URL, "http://" + history + "/jobhistory/logs");
    ResourceManager resourceManager = new ResourceManager();
    resourceManager.init(conf);
    resourceManager.start();
    Configuration bound = resourceManager.getConfig();
    Map<String, String> settings = new HashMap<>();
    ADDRESSES.forEach(key -> settings.put(key, bound.get(key)));
    settings.put(
        YarnConfiguration.YARN_LOG_SERVER_URL, conf.get(YarnConfiguration.YARN_LOG_SERVER_URL));
    publish("yarn-site.xml", settings);
    publish("mapred-site.xml", Map.of(MR_HISTORY_WEBAPP_ADDRESS, history));
    startNodeManagerApart();
    while (resourceManager.getResourceScheduler().getNumClusterNodes() == 0) {
      Thread.sleep(20);
    }
    Runtime.getRuntime().addShutdownHook(new Thread(Yarn::endContainers));
    return List.of("ResourceManager\thttp://" + bound.get(YarnConfiguration.RM_WEBAPP_ADDRESS));
  }

  /**
   * Starts the NodeManager in a separate class loader, since Guice keeps one site's routes in a
   * static field.
   */
  private static void startNodeManagerApart() throws Exception {
    List<URL> classPath = new ArrayList<>();
    for (String entry : System.getProperty("java.class.path").split(":")) {
      classPath.add(new File(entry).toURI().toURL());
    }
    ClassLoader apart =
        new URLClassLoader(classPath.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
    Thread.currentThread().setContextClassLoader(apart);
    apart.loadClass(Yarn.class.getName()).getMethod("startNodeManager").invoke(null);
  }

  public static void startNodeManager() {
    Configuration conf = OwnPagesOnly.guarded(new YarnConfiguration());
    Map<String, String> published = conf.getValByRegex("resourcemanager.*address$");
    conf.addResource("yarn-daemon.xml");
    ADDRESSES.forEach(key -> conf.set(key, published.get(key)));
    NodeManager nodeManager = new NodeManager();
    nodeManager.init(conf);
    nodeManager.start();
  }

  private static void endContainers() {
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
  }
}
