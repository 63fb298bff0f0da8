import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.util.FileUtils;

/**
 * A Flink cluster in one process, which runs one job at a time. It answers each line of JSON on its
 * standard input with one on its standard output, and ends when the input closes or anything fails.
 * It then removes the folder that its argument names.
 */
public final class Peer {
  private static final String LOOPBACK = "127.0.0.1";

  record Order(String verb, String script) {}

  public static void main(String[] args) {
    int status = 0;
    try {
      serve(startCluster());
    } catch (Throwable failure) {
      failure.printStackTrace();
      status = 1;
    }
    FileUtils.deleteDirectoryQuietly(new File(args[0]));
    Runtime.getRuntime().halt(status);
  }

  private static MiniCluster startCluster() throws Exception {
    var settings = Map.of(
        "jobmanager.bind-host", LOOPBACK,
        "taskmanager.bind-host", LOOPBACK,
        "taskmanager.host", LOOPBACK,
        "rest.bind-address", LOOPBACK,
        "rest.address", LOOPBACK,
        "rest.bind-port", "0",
        "taskmanager.memory.managed.size", "512m");
    var cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
        .setConfiguration(Configuration.fromMap(settings))
        .setNumSlotsPerTaskManager(Runtime.getRuntime().availableProcessors())
        .build());
    cluster.start();
    return cluster;
  }

  private static void serve(MiniCluster cluster) throws Exception {
    var json = new ObjectMapper();
    var orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Job job = null;
    for (String line; (line = orders.readLine()) != null; ) {
      Order order = json.readValue(line, Order.class);
      Sums answer = null;
      switch (order.verb()) {
        case "submit" -> job = new Job(cluster, order.script());
        case "prepare" -> job.prepare();
        case "run" -> answer = job.run();
        case "cancel" -> job.cancel();
        default -> throw new IllegalArgumentException("no order is called " + order.verb());
      }
      System.out.println(json.writeValueAsString(answer));
    }
  }
}
