// Package documents keeps plain structs in collections, with indexes, on every
// backend of Tyke and with no Redis module.
//
// [Define] declares a collection. [Unique] and [Ordered] declare indexes as
// functions of the document, and give the filters that [Collection.First],
// [Collection.Page] and [Collection.Count] take. A write changes a document and
// its index entries in one step, and composes with any other operation.
//
// An index that is added to existing data gives [ErrNotReady] until
// [Collection.Build] has run.
package documents
