import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.types.logical.RowType;

/** A recording as a table, to be read as a stream or looked up by a BIGINT. */
public record RecordedTable(String file, RowType type) implements ScanTableSource, LookupTableSource {
  @Override
  public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
    return SourceProvider.of(new Replay(file, type));
  }

  @Override
  public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
    return LookupFunctionProvider.of(new Index(file, type, context.getKeys()[0][0]));
  }

  @Override
  public ChangelogMode getChangelogMode() {
    return ChangelogMode.insertOnly();
  }

  @Override
  public DynamicTableSource copy() {
    return this;
  }

  @Override
  public String asSummaryString() {
    return file;
  }

  /** Finds the one row with a key. Flink needs the class to be public. */
  public static final class Index extends LookupFunction {
    private final String file;
    private final RowType type;
    private final int keyColumn;
    private transient Map<Long, List<RowData>> byKey;

    Index(String file, RowType type, int keyColumn) {
      this.file = file;
      this.type = type;
      this.keyColumn = keyColumn;
    }

    @Override
    public void open(FunctionContext context) {
      byKey = new HashMap<>();
      Recording rows = Recording.of(file, type);
      for (int i = 0; i < rows.size(); i++) {
        RowData row = rows.get(i, new BinaryRowData(type.getFieldCount()));
        byKey.put(row.getLong(keyColumn), List.of(row));
      }
    }

    @Override
    public Collection<RowData> lookup(RowData key) {
      return byKey.getOrDefault(key.getLong(0), List.of());
    }
  }
}
