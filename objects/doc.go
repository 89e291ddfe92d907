// Package objects keeps tables of live objects. An object is a struct of shapes
// that embeds [Identity]; a value of it is a handle, whose fields are read and
// written one by one, in operations that compose with any other.
//
// [Define] declares a [Table], and [DefinePer] one for each tenant. An object
// can be a value, a member, a hash key or an array's element in any key of its
// schema. For plain data that is loaded and saved whole, see package documents.
package objects
