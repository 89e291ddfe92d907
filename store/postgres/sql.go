package postgres

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

const tableName = "tyke_rows"

// An Update's reads must see what was committed while it waited for its locks,
// whatever the server's default isolation.
const (
	beginUpdate = "BEGIN ISOLATION LEVEL READ COMMITTED"
	beginView   = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	commit      = "COMMIT"
	rollback    = "ROLLBACK"
	ping        = "SELECT"
)

// statements is the SQL for one schema.
type statements struct {
	table, channel string

	// Each transaction starts with one of these, which make its settings.
	startRead, startView, lockSome, lockAll string

	// Both yield (span's number, key, value), and the clock as span 0.
	readPoints, readSpans string

	upsert, remove, notify string

	// overwrite is a whole transaction's work, and yields the keys that it wrote.
	overwrite string
}

func newStatements(schema string, timeout time.Duration, forceDurable bool) statements {
	table := pgx.Identifier{schema, tableName}.Sanitize()
	channel := fmt.Sprintf("tyke_%016x", hash(schema, ""))

	// Settings last for the transaction only, since the session may be the
	// caller's or a pooler's. A plan is made once and must walk the index: one
	// that suited a small table would be kept as the table grew.
	read := "SELECT " + strings.Join([]string{
		set("plan_cache_mode", "force_generic_plan"),
		set("enable_seqscan", "off"),
		set("enable_bitmapscan", "off"),
		set("enable_sort", "off"),
		set("jit", "off"),
	}, ", ")
	view := read + ", " + set("idle_in_transaction_session_timeout", fmt.Sprint(maxSilence(timeout).Milliseconds()))
	durable := "''"
	if forceDurable {
		durable = "CASE current_setting('synchronous_commit') WHEN 'off' THEN " + set("synchronous_commit", "on") + " ELSE '' END"
	}
	update := view + ", " + durable

	// Locks on pairs of integers never collide with the names' single ones.
	const tyke = 0x74796b65
	wholeSchema := fmt.Sprintf("(%d, %d)", tyke, hash(schema, "")>>33)

	points := `SELECT 0::int8, NULL::bytea, timestamptz_send(clock_timestamp())
UNION ALL SELECT s.n, NULL, r.value FROM unnest($1::bytea[]) WITH ORDINALITY s(key, n),
LATERAL (SELECT value FROM ` + table + ` WHERE key = s.key LIMIT 1) r`
	ranges := func(param int, order string) string {
		return fmt.Sprintf(`
UNION ALL SELECT s.n, r.key, CASE WHEN s.keys_only = 0 THEN r.value END
FROM unnest($%d::int8[], $%d::bytea[], $%d::bytea[], $%d::int8[], $%d::int8[]) s(n, lo, hi, most, keys_only),
LATERAL (SELECT key, value FROM %s WHERE key >= s.lo AND key < s.hi ORDER BY key %s LIMIT s.most) r`,
			param, param+1, param+2, param+3, param+4, table, order)
	}

	return statements{
		table: table, channel: channel,

		startRead: read,
		startView: view,
		lockSome: update + ", pg_advisory_xact_lock_shared" + wholeSchema +
			", (SELECT count(pg_advisory_xact_lock(id)) FROM unnest($1::int8[]) id)",
		lockAll: update + ", pg_advisory_xact_lock" + wholeSchema,

		readPoints: points,
		readSpans:  points + ranges(2, "ASC") + ranges(7, "DESC"),

		upsert: "INSERT INTO " + table + " (key, value) SELECT unnest($1::bytea[]), unnest($2::bytea[])" +
			" ON CONFLICT (key) DO UPDATE SET value = excluded.value",
		remove: "DELETE FROM " + table + " WHERE key = ANY($1::bytea[])",
		notify: "SELECT count(pg_notify('" + channel + "', encode(payload, 'escape'))) FROM unnest($1::bytea[]) payload",

		// It waits for no lock, since a caller that gave up could not tell the outcome.
		overwrite: "INSERT INTO " + table + " AS r (key, value) SELECT key, value" +
			" FROM (SELECT unnest($1::bytea[]), unnest($2::bytea[]), unnest($3::int8[])) s(key, value, lock)" +
			" WHERE (SELECT " + durable + " IS NOT NULL AND pg_try_advisory_xact_lock_shared" + wholeSchema + ") AND pg_try_advisory_xact_lock(lock)" +
			" ON CONFLICT (key) DO UPDATE SET value = excluded.value" +
			" WHERE substr(r.value, 1, 1) = substr(excluded.value, 1, 1) RETURNING key",
	}
}

func set(name, value string) string { return fmt.Sprintf("set_config('%s', '%s', true)", name, value) }

// hash must be the same in every process and release that shares a table.
func hash(schema, name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(schema + "\x00" + name))
	return h.Sum64()
}

// maxLocks is PostgreSQL's default share of its lock table for a transaction.
// An Update that names more locks the whole schema instead.
const maxLocks = 64

// lockIDs returns the names' locks in the one order in which all take them.
func lockIDs(schema string, names []string) []byte {
	ids := make([]uint64, len(names))
	for i, name := range names {
		ids[i] = hash(schema, name)
	}
	slices.Sort(ids)
	var list array
	for _, id := range ids {
		list.addInt(int64(id))
	}
	return list.of(pgtype.Int8OID)
}

// An array builds a parameter in PostgreSQL's binary form, straight from strings.
type array struct {
	data   []byte
	length uint32
}

const arrayHeader = 20

func (a *array) next(size int) []byte {
	if a.data == nil {
		a.data = make([]byte, arrayHeader, 128)
	}
	if a.length++; cap(a.data)-len(a.data) < 4+size {
		a.data = slices.Grow(a.data, max(4+size, len(a.data))) // doubling, where append would add a quarter
	}
	return binary.BigEndian.AppendUint32(a.data, uint32(size))
}

func (a *array) add(s string)   { a.data = append(a.next(len(s)), s...) }
func (a *array) addInt(n int64) { a.data = binary.BigEndian.AppendUint64(a.next(8), uint64(n)) }

// of returns the array, whose elements have the type.
func (a *array) of(element uint32) []byte {
	if a.data == nil {
		a.data = make([]byte, arrayHeader)
	}
	const dimensions, hasNulls, firstIndex = 1, 0, 1
	for i, field := range [...]uint32{dimensions, hasNulls, element, a.length, firstIndex} {
		binary.BigEndian.PutUint32(a.data[4*i:], field)
	}
	return a.data
}

func (a *array) bytea() []byte { return a.of(pgtype.ByteaOID) }
