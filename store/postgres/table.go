package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tyke-kv/tyke/internal/existing"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
)

// createTable leaves room in each page for a row's next version, so that an
// update need not touch the index; keeps values uncompressed, and in their row
// while it fits a page; and has dead rows vacuumed early.
func createTable(table string) []string {
	return []string{
		"CREATE TABLE " + table + ` (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (
			fillfactor = 80, toast_tuple_target = 8160,
			autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000)`,
		"ALTER TABLE " + table + " ALTER value SET STORAGE EXTERNAL",
	}
}

// describe yields a row if the schema $1 exists. It says whether the table
// exists too, and whether it has the right columns and primary key.
const describe = `SELECT c.oid IS NOT NULL, coalesce(c.relkind = 'r'
	AND ARRAY(SELECT attname || ' ' || format_type(atttypid, NULL) FROM pg_attribute
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) = '{key bytea,value bytea}'
	AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND conkey = '{1}'), false)
FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = '` + tableName + `'
WHERE n.nspname = $1::text`

// setUp makes sure that the table exists and is Tyke's. If it does, nothing is
// written, so a role or a server that can only read will do.
func (d *database) setUp(ctx context.Context) error {
	if err := d.withSession(ctx, (*session).ensureTable); err != nil {
		return err
	}
	err := d.View(ctx, true, func(tx store.Tx) error {
		spans := []store.Span{{Start: stores.FormatKey}, {Start: "\x00", End: "\xff\xff", Limit: 1, KeysOnly: true}}
		if err := tx.Read(spans); err != nil {
			return err
		}
		if len(spans[0].Rows) == 0 && len(spans[1].Rows) > 0 {
			return fmt.Errorf("postgres: %w: %s has rows but no format version", store.ErrCorrupt, d.sql.table)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return stores.CheckFormat(ctx, d)
}

func (s *session) ensureTable() error {
	var hasSchema, hasTable, fits bool
	look := func() error {
		s.ask(func(cols [][]byte) {
			hasSchema, hasTable, fits = true, cols[0][0] == 1, cols[1][0] == 1
		}, describe, []byte(s.schema))
		return s.send()
	}
	err := look()
	if err == nil && !hasTable && existing.Required(s.ctx) {
		return fmt.Errorf("postgres: %s: %w", s.sql.table, existing.ErrMissing)
	}
	if err == nil && !hasTable { // another process may be creating it
		s.queue(beginUpdate)
		s.queue(s.sql.lockAll)
		err = look()
	}
	switch {
	case err != nil || fits:
		return err
	case hasTable:
		return fmt.Errorf("postgres: %w: %s is not a table of (key bytea PRIMARY KEY, value bytea)", store.ErrCorrupt, s.sql.table)
	}

	if !hasSchema { // IF NOT EXISTS would need the right to create one even if it does
		s.queue("CREATE SCHEMA " + pgx.Identifier{s.schema}.Sanitize())
	}
	for _, sql := range createTable(s.sql.table) {
		s.queue(sql)
	}
	s.queue(commit)
	if err := refusedWrite(s.send()); err != nil {
		return fmt.Errorf("creating %s: %w", s.sql.table, err)
	}
	return nil
}
