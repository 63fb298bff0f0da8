package quota

import (
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// Time returns a function that fails, with SQLSTATE 57014, once the limit has passed. Goroutines may share it.
func Time(limit time.Duration) func() error {
	began := time.Now()
	return func() error {
		if time.Since(began) <= limit {
			return nil
		}
		return sqlerr.New(sqlerr.QueryCanceled, "it worked for more than %v on a few rows", limit).
			WithHint("Simplify it, compute it in a materialized view, or raise --max-filter-time.")
	}
}
