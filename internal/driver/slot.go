package driver

import "github.com/redis/rueidis"

// Slots is the number of slots in a Redis Cluster.
const Slots = 16384

// Slot returns the Redis Cluster slot of a key.
func Slot(key string) uint16 {
	routed := rueidis.Completed{}.SetSlot(key)
	return routed.Slot()
}
