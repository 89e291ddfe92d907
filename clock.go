package tyke

import (
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

// Now reads the clock of the server that holds a shape, in UTC and to the
// microsecond. One step sees one time, and a later step on the same keys sees a
// later one, unless the clock is set back. A transaction does not check it.
//
// To write a time without reading it first, see [FromNow].
func Now(of Shape) Query[time.Time] {
	return query(of.handle(), driver.Command{Op: driver.Time}, func(r *driver.Reply) (time.Time, error) {
		return time.UnixMicro(r.Int).UTC(), nil
	})
}
