import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.writer.BinaryRowWriter;
import org.apache.flink.table.types.logical.RowType;

/**
 * A table's rows in Flink's own binary form, end to end, so that a round parses nothing and the
 * collector has nothing to trace. Row i lies between bounds i and i + 1.
 */
record Recording(MemorySegment[] memory, int[] bounds) {
  private static final Map<String, Recording> loaded = new ConcurrentHashMap<>();

  /** Returns the rows of a file, which is read only once. */
  static Recording of(String file, RowType type) {
    return loaded.computeIfAbsent(file, name -> {
      try {
        return read(ByteBuffer.wrap(Files.readAllBytes(Path.of(name))), type);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
  }

  int size() {
    return bounds.length - 1;
  }

  /** Points a row at the one with an index. */
  BinaryRowData get(int index, BinaryRowData row) {
    row.pointTo(memory, bounds[index], bounds[index + 1] - bounds[index]);
    return row;
  }

  private static Recording read(ByteBuffer in, RowType type) throws IOException {
    var row = new BinaryRowData(type.getFieldCount());
    var writer = new BinaryRowWriter(row);
    var out = new DataOutputSerializer(2 * in.remaining());
    var bounds = IntStream.builder().add(0);
    while (in.hasRemaining()) {
      writer.reset();
      for (int c = 0; c < type.getFieldCount(); c++) {
        switch (type.getTypeAt(c).getTypeRoot()) {
          case BIGINT -> writer.writeLong(c, in.getLong());
          case DOUBLE -> writer.writeDouble(c, in.getDouble());
          case VARCHAR -> {
            var text = new byte[in.getInt()];
            in.get(text);
            writer.writeString(c, StringData.fromBytes(text));
          }
          // This is not in the file: it is the microseconds of the column before, cut to milliseconds.
          case TIMESTAMP_WITHOUT_TIME_ZONE ->
              writer.writeTimestamp(c, TimestampData.fromEpochMillis(row.getLong(c - 1) / 1000), 3);
          default -> throw new IllegalArgumentException("a file can't hold a " + type.getTypeAt(c));
        }
      }
      writer.complete();
      out.write(row.getSegments()[0], 0, row.getSizeInBytes());
      bounds.add(out.length());
    }
    var memory = new MemorySegment[] {MemorySegmentFactory.wrap(out.getCopyOfBuffer())};
    return new Recording(memory, bounds.build().toArray());
  }
}
