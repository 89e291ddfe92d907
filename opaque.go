package tyke

// An Opaque that is embedded in a user's shape stores an S, but lends it only the
// method Key, so that its users see no operations but its own. Embed it through an
// unexported alias, and nobody else can reach the S.
type Opaque[S Shape] struct{ shape S }

// Inside returns the shape that o hides, without I/O.
func Inside[S Shape](o Opaque[S]) S { return o.shape }

// Key returns the key's name, without the [Prefix] of a DB.
func (o Opaque[S]) Key() string { return o.shape.Key() }

func (o Opaque[S]) handle() place { return o.shape.handle() }
