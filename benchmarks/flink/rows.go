package flink

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Load gives a table its rows, before any job reads it. They have no nulls.
//
// A script declares a time as a BIGINT of microseconds, since Flink's event time has only milliseconds.
// It may add a TIMESTAMP(3) right after that column, which then holds the same time.
func (c *Cluster) Load(table string, records []arrow.RecordBatch) error {
	var file []byte
	for _, record := range records {
		for i := range int(record.NumRows()) {
			for _, column := range record.Columns() {
				switch column := column.(type) {
				case *array.Int64:
					file = binary.BigEndian.AppendUint64(file, uint64(column.Value(i)))
				case *array.Timestamp:
					file = binary.BigEndian.AppendUint64(file, uint64(column.Value(i)))
				case *array.Float64:
					file = binary.BigEndian.AppendUint64(file, math.Float64bits(column.Value(i)))
				case *array.String:
					file = append(binary.BigEndian.AppendUint32(file, uint32(column.ValueLen(i))), column.Value(i)...)
				default:
					return fmt.Errorf("%s has a column of the type %s, which can't be loaded", table, column.DataType())
				}
			}
		}
	}
	return os.WriteFile(filepath.Join(c.Dir, table+".rows"), file, 0o600)
}
