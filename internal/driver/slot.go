package driver

import "github.com/redis/rueidis"

// Slot returns the Redis Cluster slot of a key.
func Slot(key string) uint16 {
	routed := rueidis.Completed{}.SetSlot(key)
	return routed.Slot()
}
