import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.executiongraph.ErrorInfo;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * A query that is planned once and run for many rounds.
 *
 * <p>Flink generates classes for each job, so a new job would be cold however warm the JVM is. Each
 * round is therefore a restart of the same job, which has the same classes and no state.
 */
final class Job {
  private static final Pattern SET = Pattern.compile("SET '(.+)' = '(.+)'");

  private final MiniCluster cluster;
  private final JobID id;
  private final int parallelism;
  private int attempt = -1;

  /** Submits a script, which must create a view called answer. */
  Job(MiniCluster cluster, String script) throws Exception {
    var statements = script.replaceAll("(?m)^--.*", "").strip().split(";\\s*(\n|$)\\s*");
    var settings = new Configuration();
    for (String statement : statements) {
      var set = SET.matcher(statement);
      if (set.matches()) {
        settings.setString(set.group(1), set.group(2));
      }
    }
    var streams = new StreamExecutionEnvironment(settings);
    var tables = StreamTableEnvironment.create(streams);
    tables.getConfig().addConfiguration(settings);
    var inserts = tables.createStatementSet();
    for (String statement : statements) {
      if (statement.startsWith("INSERT")) {
        inserts.addInsertSql(statement);
      } else if (!statement.startsWith("SET")) {
        tables.executeSql(statement);
      }
    }
    inserts.addInsert(TableDescriptor.forConnector(Connector.NAME).build(), tables.from("answer"));
    inserts.attachAsDataStream();

    this.cluster = cluster;
    parallelism = streams.getParallelism();
    Round.current = new Round(parallelism);
    id = cluster.submitJob(streams.getStreamGraph().getJobGraph()).get().getJobID();
  }

  /** Returns once every operator is open and waits for its first row, and the garbage is collected. */
  void prepare() throws Exception {
    if (++attempt > 0) {
      Round last = Round.current;
      Round.current = new Round(parallelism);
      last.dismissed.complete(null);
    }
    while (!running()) {
      Thread.sleep(5);
    }
    System.gc();
  }

  /** Lets the rows flow, and returns once the sink has read the last. */
  Sums run() throws Exception {
    Round round = Round.current;
    round.started.complete(null);
    while (!round.sinksLeft.await(1, TimeUnit.SECONDS)) {
      running();
    }
    return round.sums;
  }

  void cancel() throws Exception {
    cluster.cancelJob(id).get();
    Round.current.dismissed.complete(null);
    cluster.requestJobResult(id).get();
  }

  /** Says whether all the tasks of this round run. It throws if the job has failed unasked. */
  private boolean running() throws Exception {
    var graph = cluster.getExecutionGraph(id).get();
    if (graph.getState().isTerminalState()) {
      cluster.requestJobResult(id).get().toJobExecutionResult(Job.class.getClassLoader());
      throw new IllegalStateException("the job is " + graph.getState());
    }
    boolean running = !graph.getAllVertices().isEmpty();
    for (AccessExecutionVertex task : graph.getAllExecutionVertices()) {
      int attempts = task.getCurrentExecutionAttempt().getAttemptNumber();
      if (attempts > attempt) {
        throw new IllegalStateException("the job restarted: " + failures(graph.getAllExecutionVertices()));
      }
      running &= attempts == attempt && task.getExecutionState() == ExecutionState.RUNNING;
    }
    return running;
  }

  private String failures(Iterable<? extends AccessExecutionVertex> tasks) {
    var text = new StringBuilder();
    for (AccessExecutionVertex task : tasks) {
      task.getExecutionHistory().getHistoricalExecution(attempt)
          .flatMap(execution -> execution.getFailureInfo())
          .map(ErrorInfo::getExceptionAsString)
          .ifPresent(text::append);
    }
    return text.toString();
  }
}
