package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
)

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

var secretURL = regexp.MustCompile(`(?is)\w+:/.*(?:@|password=).*`)

// withoutSecrets hides the URLs with passwords that a message may quote, since one
// can be given by mistake where a file, a key or a command belongs.
func withoutSecrets(message string, args []string) string {
	for _, arg := range args {
		if url := secretURL.FindString(arg); url != "" {
			quoted := fmt.Sprintf("%q", url)
			message = strings.NewReplacer(url, "<URL>", quoted[1:len(quoted)-1], "<URL>").Replace(message)
		}
	}
	return message
}

// takes accepts from least to most arguments, or any number more if most is
// negative. A URL is not among them.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usage("wrong number of arguments; want: %s", strings.TrimSuffix(command.UseLine(), " [flags]"))
		}
		for _, arg := range args {
			if serverURL.MatchString(arg) {
				return usage("a database's URL goes after --url, or in %s", urlVariable)
			}
		}
		return nil
	}
}

var serverURL = regexp.MustCompile(`(?i)^\s*(rediss?|valkeys?|unix|postgres(ql)?)://`)

// unquote reads a key or a pattern as it is printed.
func unquote(arg string) (string, error) {
	key, err := text.Unquote(arg)
	if err != nil {
		return "", usageError{err}
	}
	return key, nil
}
