package client

// MaxSends is how many links a write may lose before it gives up.
const MaxSends = maxSends

// CatchUpTime is how long a live copy waits for a commit that its server lacks.
const CatchUpTime = catchUpTime

// StageAtMost lowers the bound on an unfinished snapshot or commit, so that small ones spill.
func StageAtMost(bytes int) DialOption { return func(s *dialSettings) { s.maxStagedBytes = bytes } }
