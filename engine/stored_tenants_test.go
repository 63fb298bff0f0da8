package engine

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/viewd-db/viewd/internal/sqlerr"
)

// storedPolicies each let tenant 1 see its rows of the table p0, p1 and so on. New ones would need a list of their own.
var storedPolicies = []string{
	`USING (tenant = claim('tenant'))`,
	`USING (grp = claim('grp')::bigint AND NOT hidden)`,
	`USING (claims()->'tenants' ? tenant)`,
	`USING (claim('role') = 'admin' OR tenant IN (claim('tenant'), 'public'))`,
	`USING (lower(tenant) LIKE claim('tenant') || '%' AND 10 / grp BETWEEN 6 AND 10)`,
}

// storedTenants are tenant 1 with a subject and without one, each with a token that expires at some time.
func storedTenants(expiry int) (callers []*Caller) {
	var names []string
	for p := range storedPolicies {
		names = append(names, fmt.Sprint("p", p))
	}
	for _, who := range []string{`"iss": "here", "sub": "ann"`, `"team": {"n": 1.50, "é": [null]}`} {
		claims := fmt.Appendf(nil, `{%s, "exp": %d, "tenant": "t1", "tenants": ["t1", "t3"], "grp": 1, "role": "user"}`, who, expiry)
		callers = append(callers, &Caller{Read: names, Write: names, Claims: claims})
	}
	return callers
}

// eachTenant visits each tenant's durable subscription to each table, and gives it a statement that has a key.
func (r rig) eachTenant(expiry int, visit func(sub *Subscription, insert func())) {
	for c, caller := range storedTenants(expiry) {
		for p := range storedPolicies {
			name := fmt.Sprintf("c%dp%d", c, p)
			query := fmt.Sprintf("SELECT id FROM p%d WHERE id %% 2 = $1 AND tenant <> claim('role')", p)
			visit(r.subscribeAs(caller, query, Params(c), Durable(name)), func() {
				r.must(errOf(r.db.Exec(r.as(caller), fmt.Sprintf("INSERT INTO p%d VALUES (%d, 't1', 1)", p, 10+c), IdempotencyKey(name))))
			})
		}
	}
}

func storedTenantsOptions(dir string) Options {
	return Options{Dir: dir, Clock: &stoppedClock{time.Unix(1e9, 0)}, segmentBytes: 1 << 14}
}

func addStoredTenants(t *testing.T, dir string) {
	options := storedTenantsOptions(filepath.Join(dir, "data"))
	options.Limits = withRoom(128).Limits
	r := newRig(t, options)
	for p, policy := range storedPolicies {
		r.exec(fmt.Sprintf(`
			CREATE TABLE p%d (id bigint PRIMARY KEY, tenant text, grp bigint, hidden boolean DEFAULT false);
			CREATE POLICY own ON p%[1]d %s; INSERT INTO p%[1]d VALUES (0, 't1', 1), (1, 't1', 1), (2, 't2', 2), (3, 't2', 2)`, p, policy))
	}
	r.exec("CREATE MATERIALIZED VIEW runaway AS SELECT a.id AS a, b.id AS b, c.id AS c FROM items a, items b, items c")
	r.write("items", itemRange(0, 1000, 0))
	r.exec("TRUNCATE items")
	r.eachTenant(1, func(sub *Subscription, insert func()) {
		r.rowsOf(sub, map[string]int{})
		r.must(sub.Ack(sub.Position().Seq))
		insert()
	})
	var backup bytes.Buffer
	r.must(r.db.Checkpoint(t.Context()))
	r.must(errOf(r.db.Backup(t.Context(), &backup)))
	r.must(os.WriteFile(filepath.Join(dir, "backup"), backup.Bytes(), 0o644))
	r.must(r.db.Close())
}

// What a folder knows of a caller is digests of its claims, and of the policies as they are bound for it. Those must stay the same.
func TestStoredTenantsGoOn(t *testing.T) {
	const root = "testdata/tenants"
	open := func(t *testing.T, fill func(dir string) error) rig {
		r, dir := rig{T: t}, t.TempDir()
		r.must(fill(dir))
		var err error
		r.db, err = Open(storedTenantsOptions(dir))
		r.must(err)
		t.Cleanup(func() { r.must(r.db.Close()) })
		r.wantFailure("SELECT * FROM runaway", sqlerr.WrongState)
		r.wantRows("SELECT code FROM viewd.errors", sqlerr.OutOfMemory)
		return r
	}
	for _, folder := range storedFolders(t, root, addStoredTenants) {
		stored := filepath.Join(root, folder.Name())
		t.Run(folder.Name(), func(t *testing.T) {
			r := open(t, func(dir string) error { return os.CopyFS(dir, os.DirFS(filepath.Join(stored, "data"))) })
			visited := 0
			r.eachTenant(2, func(sub *Subscription, insertAgain func()) {
				insertAgain()
				r.wantBatches(sub, fmt.Sprint("insert ", 10+visited/len(storedPolicies)))
				visited++
			})
		})
		t.Run(folder.Name()+"/backup", func(t *testing.T) {
			r := open(t, func(dir string) error {
				backup, err := os.ReadFile(filepath.Join(stored, "backup"))
				if err != nil {
					return err
				}
				return errOf(Restore(dir, bytes.NewReader(backup)))
			})
			for p := range storedPolicies {
				r.wantRowsAs(storedTenants(2)[0], fmt.Sprintf("SELECT id FROM p%d", p), "0 1 10 11")
			}
		})
	}
}
