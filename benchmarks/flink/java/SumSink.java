import java.io.IOException;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.data.util.RowDataUtil;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/** Reads every value of every change, and keeps the same sums as viewd's subscriber does. */
record SumSink(RowType type) implements DynamicTableSink, Sink<RowData> {
  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    return ChangelogMode.all();
  }

  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
    return SinkV2Provider.of(this);
  }

  @Override
  public DynamicTableSink copy() {
    return this;
  }

  @Override
  public String asSummaryString() {
    return "sums";
  }

  @Override
  public SinkWriter<RowData> createWriter(WriterInitContext context) {
    return new Writer(type.getChildren().toArray(LogicalType[]::new));
  }

  private static final class Writer implements SinkWriter<RowData> {
    private static final long MICROS_PER_DAY = 86_400_000_000L;
    private static final double[] POWERS_OF_TEN = {1, 10, 100, 1000};

    private final Round round = Round.current;
    private final LogicalType[] columns;
    private final Sums sums;
    private boolean ended;

    Writer(LogicalType[] columns) {
      this.columns = columns;
      sums = new Sums(columns.length);
    }

    @Override
    public void write(RowData row, SinkWriter.Context context) {
      long weight = RowDataUtil.isAccumulateMsg(row) ? 1 : -1;
      sums.rows += weight;
      for (int c = 0; c < columns.length; c++) {
        switch (columns[c].getTypeRoot()) {
          case BIGINT -> sums.ints[c] += weight * row.getLong(c);
          case INTEGER -> sums.ints[c] += weight * row.getInt(c);
          case DOUBLE -> sums.floats[c] += weight * row.getDouble(c);
          case CHAR, VARCHAR -> sums.ints[c] += weight * sum((BinaryStringData) row.getString(c));
          case DECIMAL -> sums.ints[c] += weight * bits(row, c, (DecimalType) columns[c]);
          case DATE -> sums.ints[c] += weight * row.getInt(c) * MICROS_PER_DAY;
          case TIMESTAMP_WITHOUT_TIME_ZONE -> sums.ints[c] += weight * row.getTimestamp(c, 3).getMillisecond() * 1000;
          default -> throw new IllegalArgumentException("there is no sum of a " + columns[c]);
        }
      }
    }

    private static long sum(BinaryStringData text) {
      int size = text.getSizeInBytes();
      return size == 0 ? 0 : ((long) size << 8) + Byte.toUnsignedInt(text.byteAt(size - 1));
    }

    private static long bits(RowData row, int c, DecimalType type) {
      long digits = row.getDecimal(c, type.getPrecision(), type.getScale()).toUnscaledLong();
      return Double.doubleToRawLongBits(digits / POWERS_OF_TEN[type.getScale()]);
    }

    @Override
    public void flush(boolean endOfInput) {
      ended = endOfInput;
    }

    /** Comes after every operator of the task has finished, a sink of files too. */
    @Override
    public void close() throws IOException {
      if (ended) {
        round.report(sums);
        round.dismissed.join();
        throw new IOException("the round is over, and this restarts the job for the next");
      }
    }
  }
}
