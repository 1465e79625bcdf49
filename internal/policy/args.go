package policy

import (
	"slices"
	"strings"
)

// oneOf reports whether word is in a list of words that spaces separate.
func oneOf(word, list string) bool {
	for candidate := range strings.FieldsSeq(list) {
		if candidate == word {
			return true
		}
	}
	return false
}

func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// afterOptions returns args from the first operand on. valued lists the options
// that take the next argument as their value, alone or at the end of a group such as -rn.
func afterOptions(args []string, valued string) []string {
	for len(args) > 0 && isOption(args[0]) {
		option := args[0]
		args = args[1:]
		if option == "--" {
			break
		}
		last := len(option) - 1
		endsGroup := option[1] != '-' && oneOf("-"+option[last:], valued) && !oneOf(option[:2], valued)
		if (oneOf(option, valued) || endsGroup) && len(args) > 0 {
			args = args[1:]
		}
	}
	return args
}

func operands(args []string) []string { return slices.DeleteFunc(slices.Clone(args), isOption) }

// hasShort reports whether any of letters is among args' one-letter options.
func hasShort(args []string, letters string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		return isOption(arg) && arg[1] != '-' && strings.ContainsAny(arg[1:], letters)
	})
}

func hasAny(args []string, list string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return oneOf(arg, list) })
}

func hasPrefixed(args []string, prefix string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, prefix) })
}
