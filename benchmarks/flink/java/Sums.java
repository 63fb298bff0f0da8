/** The number of a result's rows, and a sum over each column: in floats for a DOUBLE, else in ints. */
final class Sums {
  public long rows;
  public final long[] ints;
  public final double[] floats;

  Sums(int columns) {
    ints = new long[columns];
    floats = new double[columns];
  }

  Sums plus(Sums other) {
    rows += other.rows;
    for (int c = 0; c < ints.length; c++) {
      ints[c] += other.ints[c];
      floats[c] += other.floats[c];
    }
    return this;
  }
}
