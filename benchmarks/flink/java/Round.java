import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;

/** One pass over the input: where a job's sources and sinks meet the thread that takes orders. */
final class Round {
  /** Flink serializes sources and sinks, so they find their round here. */
  static volatile Round current;

  final CompletableFuture<Void> started = new CompletableFuture<>();
  final CompletableFuture<Void> dismissed = new CompletableFuture<>();
  final CountDownLatch sinksLeft;
  Sums sums; // whole once no sinks are left

  Round(int sinks) {
    sinksLeft = new CountDownLatch(sinks);
  }

  synchronized void report(Sums part) {
    sums = sums == null ? part : sums.plus(part);
    sinksLeft.countDown();
  }
}
