package main

import (
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/internal/memory"
	"github.com/viewd-db/viewd/internal/wire"
	"github.com/viewd-db/viewd/server"
)

type limitFlags struct {
	MaxMemory         byteSize      `placeholder:"8GiB" help:"The memory budget, past which writes that add data are refused. The default is 60% of the machine or the cgroup."`
	MaxResultBytes    byteSize      `placeholder:"1GiB" help:"A query's result. The default is at most an eighth of the budget."`
	MaxSQLBytes       byteSize      `name:"max-sql-bytes" placeholder:"16MiB" help:"The SQL of a request."`
	MaxSQLDepth       int           `name:"max-sql-depth" placeholder:"1000" help:"Its levels of nesting."`
	MaxListItems      int           `placeholder:"1000000" help:"The items of an IN list."`
	MaxPatternBytes   byteSize      `placeholder:"32KiB" help:"A regular expression in SQL text."`
	MaxFilterTime     time.Duration `placeholder:"5s" help:"Time for a subscriber's filter, select list or temporary view to work on one batch of rows."`
	MaxTemporaryViews int           `placeholder:"1024" help:"The temporary views of all subscribers."`

	MaxRequestBytes  byteSize      `placeholder:"64MiB" help:"A request's body, also once it is unpacked, or a client's message."`
	MaxConnections   int           `placeholder:"250000" help:"WebSockets, PostgreSQL connections and HTTP requests under way."`
	MaxHeaderTime    time.Duration `placeholder:"10s" help:"Time to send a request's headers."`
	MaxAuthTime      time.Duration `placeholder:"10s" help:"Time that a connection may go without a valid token."`
	MaxStatementTime time.Duration `placeholder:"1h" help:"Time for a request's SQL to run, or a subscription to start."`

	TokenConnections   int           `placeholder:"1000" help:"Connections of one subject's tokens. Like the next four, it doesn't bind admins."`
	TokenSubscriptions int           `placeholder:"10000" help:"Subscriptions of one subject's tokens."`
	TokenViews         int           `placeholder:"100" help:"Temporary views that those subscriptions use."`
	TokenRate          int           `placeholder:"10000" help:"Requests in a second, and in a burst, of one subject's tokens."`
	TokenStatementTime time.Duration `placeholder:"30s" help:"Time for their SQL to run."`
}

// Validate is called by the flag parser.
func (f *limitFlags) Validate() error {
	if min(f.MaxConnections, f.TokenConnections, f.TokenSubscriptions, f.TokenViews, f.TokenRate) < 0 ||
		min(f.MaxHeaderTime, f.MaxAuthTime, f.MaxStatementTime, f.TokenStatementTime) < 0 {
		return errors.New("no limit may be negative")
	}
	if f.MaxRequestBytes > wire.MaxRequestBytes {
		return errors.New("--max-request-bytes can be at most 64MiB; viewd load sends a larger file in parts")
	}
	return nil
}

func (f *limitFlags) ofEngine() engine.Limits {
	return engine.Limits{
		MemoryBytes: int(f.MaxMemory), ResultBytes: int(f.MaxResultBytes), FilterTime: f.MaxFilterTime,
		SQLBytes: int(f.MaxSQLBytes), SQLDepth: f.MaxSQLDepth, ListItems: f.MaxListItems, PatternBytes: int(f.MaxPatternBytes),
	}
}

// limitGarbage has Go collect before garbage takes the process past what the budget allows for, unless GOMEMLIMIT says otherwise.
func (f *limitFlags) limitGarbage() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	limit := memory.Available() / 8 * 7
	if f.MaxMemory > 0 {
		limit = min(limit, int(f.MaxMemory)/2*3)
	}
	debug.SetMemoryLimit(int64(limit))
}

func (f *limitFlags) ofServer() server.Limits {
	return server.Limits{
		RequestBytes: int(f.MaxRequestBytes), Connections: f.MaxConnections,
		HeaderTime: f.MaxHeaderTime, AuthTime: f.MaxAuthTime, StatementTime: f.MaxStatementTime,
		TokenConnections: f.TokenConnections, TokenSubscriptions: f.TokenSubscriptions, TokenViews: f.TokenViews,
		TokenRate: f.TokenRate, TokenStatementTime: f.TokenStatementTime,
	}
}
