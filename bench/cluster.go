package main

import (
	"strconv"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

func init() {
	harness.Add("cluster-get-512", 1.0, get(cluster, 512, keyCount))
	harness.Add("cluster-transfer-64", 1.5, transfer(cluster, 64, branches()))
}

func cluster(e *harness.Env) server { return newServer(e, e.Cluster().Addrs()...) }

var branchBalance = tyke.Key2[int, int, tyke.Value[int64]](schema, "branch:{<branch>}:<id>")

// branches is a ledger whose accounts share a slot in tens, and pay one another
// within those.
func branches() ledger {
	const size = 10
	local := bank(size)
	return ledger{
		accounts: keyCount,
		key:      func(id int) string { return key("branch:{"+strconv.Itoa(id/size)+"}:", id) },
		balance:  func(id int) tyke.Value[int64] { return branchBalance(id/size, id) },
		pair: func(n int) (from, to int) {
			first := size * harness.Draw(-1-n, keyCount/size)
			from, to = local.pair(n)
			return first + from, first + to
		},
	}
}
