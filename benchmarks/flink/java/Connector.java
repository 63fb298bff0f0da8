import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.types.logical.RowType;

/** The connector called runner. Such a table is read from the file with its name, and written to sums. */
public final class Connector implements DynamicTableSourceFactory, DynamicTableSinkFactory {
  static final String NAME = "runner";

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    return new RecordedTable(context.getObjectIdentifier().getObjectName() + ".rows", type(context));
  }

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    return new SumSink(type(context));
  }

  private static RowType type(Context context) {
    return (RowType) context.getPhysicalRowDataType().getLogicalType();
  }

  @Override
  public String factoryIdentifier() {
    return NAME;
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }
}
