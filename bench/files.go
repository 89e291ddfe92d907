package main

import (
	"path/filepath"
	"strconv"

	"go.etcd.io/bbolt"

	"github.com/tyke-kv/tyke/bench/internal/harness"
	_ "github.com/tyke-kv/tyke/store/bolt"
	_ "github.com/tyke-kv/tyke/store/lmdb"
)

func init() {
	harness.Add("bolt-set-1", 0.8, fileSet("bolt", 1))
	harness.Add("bolt-set-64", 4, fileSet("bolt", 64))
	harness.Add("bolt-get-64", 0.5, fileGet("bolt"))
	harness.Add("lmdb-set-64", 4, fileSet("lmdb", 64))
	harness.Add("lmdb-get-64", 0.5, fileGet("lmdb"))
}

func fileSet(scheme string, goroutines int) harness.Contest {
	return func(e *harness.Env) []harness.Contestant {
		db, raw := open(e, scheme+":"+filepath.Join(e.Dir(), "db")), openBolt(e)
		onRaw := overwriting(goroutines, raw.values())
		contestants := []harness.Contestant{
			by(overwriting(goroutines, tykeValues(db)), harness.Tyke, db, setWays.tyke),
			onRaw.By("bbolt-update", func(n int) error { return raw.Update(boltSet(n)) }),
		}
		if goroutines > 1 { // alone, Batch only waits
			contestants = append(contestants, onRaw.By("bbolt-batch", func(n int) error { return raw.Batch(boltSet(n)) }))
		}
		return contestants
	}
}

func fileGet(scheme string) harness.Contest {
	return func(e *harness.Env) []harness.Contestant {
		db, raw := open(e, scheme+":"+filepath.Join(e.Dir(), "db")), openBolt(e)
		tykeValues(db).store(initialValues(keyCount))
		raw.values().store(initialValues(keyCount))
		load := harness.Load{Goroutines: 64}
		return []harness.Contestant{
			by(load, harness.Tyke, db, getWays(keyCount).tyke),
			load.By("bbolt-view", func(n int) error {
				id := harness.Draw(n, keyCount)
				return raw.View(func(tx *bbolt.Tx) error {
					got, err := boltGet(tx, id)
					if err != nil {
						return err
					}
					return harness.Want(got, initialValue(id))
				})
			}),
		}
	}
}

type boltFile struct{ *bbolt.DB }

var boltBucket = []byte("values")

// openBolt uses each option that bbolt's docs give for speed at full durability.
func openBolt(e *harness.Env) boltFile {
	options := &bbolt.Options{NoStatistics: true, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	db := harness.Must(bbolt.Open(filepath.Join(e.Dir(), "db"), 0o600, options))
	e.Close(db)
	harness.Check(db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket(boltBucket)
		return err
	}))
	return boltFile{db}
}

func (f boltFile) values() numbers {
	return numbers{
		store: func(values []int64) {
			harness.Check(f.Update(func(tx *bbolt.Tx) (err error) {
				for id := 0; id < len(values) && err == nil; id++ {
					err = boltPut(tx, id, values[id])
				}
				return err
			}))
		},
		load: func(count int) (values []int64) {
			harness.Check(f.View(func(tx *bbolt.Tx) error {
				values = tabulate(count, func(id int) int64 { return harness.Must(boltGet(tx, id)) })
				return nil
			}))
			return values
		},
	}
}

// boltSet writes n to the key that it draws.
func boltSet(n int) func(*bbolt.Tx) error {
	return func(tx *bbolt.Tx) error { return boltPut(tx, harness.Draw(n, keyCount), int64(n)) }
}

func boltPut(tx *bbolt.Tx, id int, value int64) error {
	return tx.Bucket(boltBucket).Put([]byte(key("value:", id)), strconv.AppendInt(nil, value, 10))
}

func boltGet(tx *bbolt.Tx, id int) (int64, error) {
	return strconv.ParseInt(string(tx.Bucket(boltBucket).Get([]byte(key("value:", id)))), 10, 64)
}
