import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.api.connector.source.lib.util.IteratorSourceEnumerator;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * Puts out a recording once its round has started. Parallel readers take batches in turn, so there
 * are no splits; a source must have a type for them all the same, and borrows one.
 */
record Replay(String file, RowType type)
    implements Source<RowData, NumberSequenceSplit, Collection<NumberSequenceSplit>> {
  private static final NumberSequenceSource LENDER = new NumberSequenceSource(0, 0);

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.CONTINUOUS_UNBOUNDED;
  }

  @Override
  public SourceReader<RowData, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new Reader(Recording.of(file, type), type.getFieldCount(), context);
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context) {
    return restoreEnumerator(context, List.of());
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> splits) {
    return new IteratorSourceEnumerator<>(context, splits);
  }

  @Override
  public SimpleVersionedSerializer<NumberSequenceSplit> getSplitSerializer() {
    return LENDER.getSplitSerializer();
  }

  @Override
  public SimpleVersionedSerializer<Collection<NumberSequenceSplit>> getEnumeratorCheckpointSerializer() {
    return LENDER.getEnumeratorCheckpointSerializer();
  }

  private static final class Reader implements SourceReader<RowData, NumberSequenceSplit> {
    private static final int BATCH = 1000;

    private final Round round = Round.current;
    private final Recording rows;
    private final BinaryRowData row;
    private final int stride;
    private int next;

    Reader(Recording rows, int columns, SourceReaderContext context) {
      this.rows = rows;
      row = new BinaryRowData(columns);
      stride = BATCH * context.currentParallelism();
      next = BATCH * context.getIndexOfSubtask();
    }

    @Override
    public InputStatus pollNext(ReaderOutput<RowData> output) {
      if (!round.started.isDone()) {
        return InputStatus.NOTHING_AVAILABLE;
      }
      for (int i = next, end = Math.min(next + BATCH, rows.size()); i < end; i++) {
        output.collect(rows.get(i, row));
      }
      next += stride;
      return next < rows.size() ? InputStatus.MORE_AVAILABLE : InputStatus.END_OF_INPUT;
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
      return round.started;
    }

    @Override
    public List<NumberSequenceSplit> snapshotState(long checkpoint) {
      return List.of();
    }

    @Override
    public void start() {}

    @Override
    public void addSplits(List<NumberSequenceSplit> splits) {}

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() {}
  }
}
