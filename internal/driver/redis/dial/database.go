package dial

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// Database returns the number of the database that url names, or 0 if [Open] would
// not take it.
func Database(url string) int {
	t, err := parse(url)
	if err != nil {
		return 0
	}
	return t.db
}

var selected = regexp.MustCompile(`\bdb=(\d+)`)

// Selected asks the server which database a client uses. It gives 0 for a Cluster,
// and if the server lacks or forbids CLIENT INFO.
func Selected(ctx context.Context, client rueidis.Client) (int, error) {
	if client.Mode() == rueidis.ClientModeCluster {
		return 0, nil
	}
	info, err := client.Do(ctx, client.B().ClientInfo().Build()).ToString()
	if reply, refused := rueidis.IsRedisErr(err); err != nil && (!refused || strings.HasPrefix(reply.Error(), "BUSY")) {
		return 0, fmt.Errorf("%w: %w", driver.ErrUnavailable, Impersonal(err))
	}
	if match := selected.FindStringSubmatch(info); match != nil {
		return strconv.Atoi(match[1])
	}
	return 0, nil
}
