package description

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Breaks lists, one to a line, the changes from old to next that would strand or
// misread what old has stored.
func Breaks(old, next *Description) []string {
	byIdentity, instanceOf := map[identity]*Declaration{}, map[string]string{}
	for i := range next.Declarations {
		d := &next.Declarations[i]
		byIdentity[d.identity()], instanceOf[d.identity().pattern] = d, d.Instance
	}
	var breaks []string
	for i := range old.Declarations {
		was := &old.Declarations[i]
		report := func(format string, args ...any) {
			breaks = append(breaks, was.String()+": "+fmt.Sprintf(format, args...))
		}
		instance, moved := instanceOf[was.identity().pattern]
		switch is := byIdentity[was.identity()]; {
		case is != nil:
			compare(was, is, report)
		case !slices.ContainsFunc(was.Parts, Part.lasts):
		case moved:
			report("the instance was %q, and is %q", was.Instance, instance)
		default:
			report("it was removed, or its pattern has changed")
		}
	}
	return breaks
}

// lasts reports whether the part has data that would be left behind.
func (p Part) lasts() bool { return p.Shape != Channel && p.Shape != Load }

func compare(was, is *Declaration, report func(string, ...any)) {
	if was.Partitions != is.Partitions {
		report("it had %d partitions, and has %d", was.Partitions, is.Partitions)
	} else if was.Placement != is.Placement {
		report("the hash that chooses a partition has changed")
	}
	before, after := was.pattern.Names(), is.pattern.Names()
	for i, name := range before {
		if after[i] != name && slices.Contains(after, name) && !slices.Contains(before[:i], name) {
			report("the placeholder <%s> has moved, in %q", name, is.Pattern)
			break
		}
	}
	for i := range min(len(was.Parameters), len(is.Parameters)) {
		if !reads(is.Parameters[i], was.Parameters[i]) {
			report("parameter %d was %s, and is %s", i+1, was.Parameters[i], is.Parameters[i])
		}
	}
	parts := map[[2]string]*Part{}
	for i, p := range is.Parts {
		parts[[2]string{p.Suffix, p.Field}] = &is.Parts[i]
	}
	for _, old := range was.Parts {
		switch next := parts[[2]string{old.Suffix, old.Field}]; {
		case next == nil && old.lasts():
			report("%v (%s) was removed, or is stored under another name", &old, old.Shape)
		case next == nil:
		case shapes[old.Shape].like != shapes[next.Shape].like || old.Compact != next.Compact:
			report("the shape of %v was %s, and is %s", &old, old.Shape, next.Shape)
		default:
			compareStores(&old, next, report)
		}
	}
}

func compareStores(old, next *Part, report func(string, ...any)) {
	where := ""
	if old.Suffix+old.Field != "" {
		where = "in " + old.String() + ", "
	}
	reported := map[string]bool{} // what lies within these has changed with them
	for _, path := range slices.Sorted(maps.Keys(old.Stores)) {
		was, is := old.Stores[path], next.Stores[path]
		switch {
		case reads(is, was), within(path, reported):
			continue
		case is == "" && strings.HasPrefix(was, "position "): // a name that is not stored
			continue
		case is == "":
			report("%s%s (%s) was removed, or is stored under another name", where, path, was)
		default:
			report("%s%s was %s, and is %s", where, path, was, is)
		}
		reported[path] = true
	}
}

func within(path string, outer map[string]bool) bool {
	for i, c := range path {
		if strings.ContainsRune(".[(", c) && outer[path[:i]] {
			return true
		}
	}
	return false
}

var integer = regexp.MustCompile(`^((?:quoted )?(?:json )?)(u?)int(8|16|32|64)$`)

// reads reports whether the form is reads all that the form was has written.
func reads(is, was string) bool {
	if value, nullable := strings.CutSuffix(is, " or null"); nullable {
		is, was = value, strings.TrimSuffix(was, " or null")
	}
	if is == was {
		return true
	}
	wide, narrow := integer.FindStringSubmatch(is), integer.FindStringSubmatch(was)
	if wide == nil || narrow == nil || wide[1] != narrow[1] || wide[2] == "u" && narrow[2] == "" {
		return false
	}
	wideBits, _ := strconv.Atoi(wide[3])
	narrowBits, _ := strconv.Atoi(narrow[3])
	return wideBits > narrowBits
}
