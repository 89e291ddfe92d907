// Package repotest holds the tests that concern the repository as a whole:
// misuse does not compile, the documents' samples are run, and imports follow
// the layers. It has no code of its own.
package repotest
