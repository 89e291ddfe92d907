package hyperloglog

import (
	"math"
	"strconv"
	"testing"

	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestEstimateIsWithinTwoPercent(t *testing.T) {
	text, n := Empty, 0
	for _, size := range []int{0, 1, 100, 1000, 10_000, 40_000, 200_000} {
		var elements []string
		for ; n < size; n++ {
			elements = append(elements, "visitor:"+strconv.Itoa(n))
		}
		text, _ = Add(text, elements)
		var s Sketch
		if !s.Merge(text) || math.Abs(float64(s.Count())-float64(size)) > 0.02*float64(size) {
			t.Errorf("%d elements count as %d", size, s.Count())
		}
		if again, _ := Add(text, elements); again != text {
			t.Errorf("at %d, adding the same elements changed the sketch", size)
		}
	}
}

func FuzzMerge(f *testing.F) {
	one, _ := Add(Empty, []string{"a"})
	for _, text := range []string{"", Empty, Empty + "\x83", one, one[:len(one)-1], new(Sketch).dense()} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var s, again Sketch
		if s.Merge(text) && (!again.Merge(s.String()) || again != s || s.Count() < 0) {
			t.Errorf("a sketch that counts %d reads back as %d", s.Count(), again.Count())
		}
	})
}

func TestRedisReadsOursAndWeReadItsOwn(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks does not keep a HyperLogLog in a string")
	}
	redis := testserver.NewRedis(t, testserver.RedisOptions{})
	do := func(args ...string) any {
		answer, err := redis.Do(args...)
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
	for _, size := range []int{100, 5000} { // sparse, then dense
		elements := make([]string, size)
		for i := range elements {
			elements[i] = "visitor:" + strconv.Itoa(i)
		}
		ours, _ := Add(Empty, elements)
		do("SET", "ours", ours)
		do(append([]string{"PFADD", "theirs"}, elements...)...)
		theirs, _ := do("GET", "theirs").(string)

		var a, b Sketch
		if !a.Merge(ours) || !b.Merge(theirs) || a != b || do("PFCOUNT", "ours") != any(a.Count()) {
			t.Errorf("of %d, we count %d in ours and %d in theirs, and Redis %d in ours", size, a.Count(), b.Count(), do("PFCOUNT", "ours"))
		}
	}
}
