package listen

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A view is what one node believes about its Cluster. Redis pushes no word of a
// change, so sessions poll for views and compare them.
type view struct {
	layout string // changes with any node's role, health, epoch or slots, migrating ones too
	peers  string // changes with the set of nodes that this one reaches
	joined bool   // it reaches most of the nodes that own slots
}

// parseView reads the reply to CLUSTER NODES.
func parseView(nodes string) view {
	const id, flags, primary, epoch, firstSlot = 0, 2, 3, 6, 8
	var layout, peers []string
	var owners, reached int
	for line := range strings.Lines(nodes) {
		f := strings.Fields(line)
		if len(f) < firstSlot || strings.Contains(f[flags], "handshake") {
			continue
		}
		layout = append(layout, strings.Join(append([]string{f[id], f[flags], f[primary], f[epoch]}, f[firstSlot:]...), " "))
		up := !slices.ContainsFunc(strings.Split(f[flags], ","), func(flag string) bool { return flag == "fail" || flag == "fail?" })
		if up {
			peers = append(peers, f[id])
		}
		if len(f) > firstSlot {
			owners++
			if up {
				reached++
			}
		}
	}
	slices.Sort(layout)
	slices.Sort(peers)
	return view{layout: strings.Join(layout, "\n"), peers: strings.Join(peers, " "), joined: 2*reached > owners}
}

// A SlotRange is the slots from First to Last, and the address of their primary.
type SlotRange struct {
	First, Last int64
	Addr        string
}

// AskSlots returns the slots' owners according to the node at addr, named as
// rueidis names them.
func AskSlots(ctx context.Context, conn rueidis.CommandClient, addr string) ([]SlotRange, error) {
	rows, err := conn.Do(ctx, conn.B().ClusterSlots().Build()).ToArray()
	askedHost, _, _ := net.SplitHostPort(addr)
	var ranges []SlotRange
	for _, row := range rows {
		fields, _ := row.ToArray()
		if len(fields) < 3 {
			continue
		}
		owner, _ := fields[2].ToArray()
		if len(owner) < 2 {
			continue
		}
		first, _ := fields[0].AsInt64()
		last, _ := fields[1].AsInt64()
		host, _ := owner[0].ToString()
		port, _ := owner[1].AsInt64()
		ranges = append(ranges, SlotRange{
			First: max(first, 0),
			Last:  min(last, driver.Slots-1),
			Addr:  net.JoinHostPort(cmp.Or(host, askedHost), strconv.FormatInt(port, 10)),
		})
	}
	return ranges, err
}
