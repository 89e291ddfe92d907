package analyzer

import (
	"fmt"
	"slices"
	"strings"
)

// A reach lists the instances that a value is sure to be on. The value is a schema,
// a handle, an operation, or a function that returns one of those. The zero reach
// says nothing. It is also the fact about an exported variable or function.
type reach struct {
	Sites []site // one for each instance

	// OfRecord marks a result of tyke.Field or its like: a function whose result is
	// wherever its first argument is.
	OfRecord bool
}

// A site is an instance, with a declaration on it for messages to name.
type site struct{ Instance, Pattern string }

func (*reach) AFact() {}

func (r *reach) String() string {
	if r.OfRecord {
		return "with its record"
	}
	var sites []string
	for _, s := range r.Sites {
		sites = append(sites, s.String())
	}
	return strings.Join(sites, ", and ")
}

func (s site) String() string {
	where := "on the default instance"
	if s.Instance != "" {
		where = fmt.Sprintf("on the instance %q", s.Instance)
	}
	if s.Pattern == "" {
		return "a key is " + where
	}
	return fmt.Sprintf("%q is %s", s.Pattern, where)
}

func (r reach) has(s site) bool {
	return slices.ContainsFunc(r.Sites, func(own site) bool { return own.Instance == s.Instance })
}

// and is the reach of a step that holds both.
func (r reach) and(other reach) reach {
	return reach{Sites: slices.Concat(r.Sites, slices.DeleteFunc(slices.Clone(other.Sites), r.has))}
}

// common is the reach of a value that is any one of the choices.
func common(choices []reach) reach {
	if len(choices) == 0 {
		return reach{}
	}
	return reach{Sites: slices.DeleteFunc(slices.Clone(choices[0].Sites), func(s site) bool {
		return slices.ContainsFunc(choices, func(r reach) bool { return !r.has(s) })
	})}
}
