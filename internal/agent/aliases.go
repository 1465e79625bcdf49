package agent

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/text"

	"swarm/internal/llm"
)

// Models are trained on other agents, and call the tools that they know from
// there. These tables have each of our names, and then what it is called elsewhere.
const (
	toolAliases = `
read_file        read view view_file open_file cat
list_directory   ls list list_dir list_files glob file_search
search_code      grep grep_search search search_files search_file_content rg
get_git_info     git_status
write_file       write create create_file write_to_file
edit_file        edit replace str_replace search_replace replace_string_in_file
apply_patch      patch
execute_command  bash sh shell shell_command exec_command execute_bash run_command run_shell_command run_terminal_cmd container.exec
give_up`

	// An alias counts only for a tool that has the argument which it stands for.
	argumentAliases = `
path             file_path file filename absolute_path target_file dir dir_path directory target_directory
offset           start_line line_start
limit            head_limit max_results
pattern          query regex
glob             pattern glob_pattern include file_pattern
content          contents text file_text
old_string       old_str old_text old
new_string       new_str new_text new
patch            input patch_text
command          cmd
cwd              workdir working_directory dir_path directory
timeout_seconds
replace_all
reason           message`

	// remarks are arguments that change nothing here.
	remarks = "description explanation justification instruction thought requires_approval yield_time_ms max_output_tokens " +
		"login tty with_escalated_permissions sandbox_permissions -n -A -B -C"
)

// fold makes readFile, ReadFile and read_file one name.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// meanings returns those of our names in a table that name can stand for.
func meanings(table, name string) (own []string) {
	for row := range strings.Lines(table) {
		if names := strings.Fields(row); slices.ContainsFunc(names, func(n string) bool { return fold(n) == fold(name) }) {
			own = append(own, names[0])
		}
	}
	return own
}

func aliasesOf(tool string) []string {
	for row := range strings.Lines(toolAliases) {
		if names := strings.Fields(row); len(names) > 0 && names[0] == tool {
			return names[1:]
		}
	}
	return nil
}

// rawArguments are a call's arguments, each still in JSON.
type rawArguments map[string]json.RawMessage

// take decodes and removes an argument, if it is there and fits into value.
func take[T any](args rawArguments, name string) (value T, ok bool) {
	if ok = json.Unmarshal(args[name], &value) == nil; ok {
		delete(args, name)
	}
	return value, ok
}

func put[T any](args rawArguments, name string, value T) {
	args[name], _ = json.Marshal(value) // strings and numbers always encode
}

// translate puts a call in the terms of our tools. It drops nothing that bears
// on what the call does: what it does not know stays, for parseArguments to refuse.
func (t *toolbox) translate(call llm.ToolCall) llm.ToolCall {
	name := strings.TrimPrefix(call.Name, "functions.")
	name = append(meanings(toolAliases, name), name)[0]
	var args rawArguments
	if name == "apply_patch" && strings.HasPrefix(strings.TrimSpace(call.Arguments), beginPatch) {
		args = rawArguments{}
		put(args, "patch", call.Arguments)
	} else if json.Unmarshal([]byte(call.Arguments), &args) != nil || args == nil {
		call.Name = name
		return call
	}
	sent := maps.Clone(args)
	maps.DeleteFunc(args, func(key string, value json.RawMessage) bool {
		return string(value) == "null" || slices.Contains(strings.Fields(remarks), key) || strings.HasSuffix(key, "background") && string(value) == "false" ||
			key == "expected_replacements" && string(value) == "1"
	})
	if name == "str_replace_editor" || name == "str_replace_based_edit_tool" {
		if command, _ := take[string](args, "command"); len(meanings(toolAliases, command)) > 0 {
			name = meanings(toolAliases, command)[0]
		}
	}
	takes := t.schemas[name].Properties
	for _, key := range slices.Sorted(maps.Keys(args)) {
		for _, own := range meanings(argumentAliases, key) {
			if takes[key] == nil && takes[own] != nil && args[own] == nil && args[key] != nil {
				args[own] = args[key]
				delete(args, key)
			}
		}
	}
	switch name {
	case "execute_command":
		name = translateCommand(args)
	case "read_file":
		translateRange(args)
	case "search_code":
		translateSearch(args)
	}
	if call.Name = name; strings.HasPrefix(strings.TrimSpace(call.Arguments), beginPatch) || !maps.EqualFunc(args, sent, slices.Equal) {
		encoded, _ := json.Marshal(args) // each was JSON
		call.Arguments = string(encoded)
	}
	return call
}

// translateCommand returns the tool that is meant: Codex has apply_patch as a program.
func translateCommand(args rawArguments) (tool string) {
	if ms, ok := take[int](args, "timeout_ms"); ok {
		put(args, "timeout_seconds", (ms+999)/1000)
	} else if n, ok := take[int](args, "timeout"); ok {
		if n > 3600 { // some agents count seconds, and others milliseconds; in doubt the longer wait is the safe one
			n = (n + 999) / 1000
		}
		put(args, "timeout_seconds", n)
	}
	var command, patch string
	switch words, isList := take[[]string](args, "command"); {
	case len(words) == 2 && words[0] == "apply_patch":
		patch = words[1]
	case len(words) == 3 && slices.Contains([]string{"bash", "sh", "/bin/bash", "/bin/sh"}, words[0]) && (words[1] == "-c" || words[1] == "-lc"):
		put(args, "command", words[2])
	case isList:
		put(args, "command", text.ShellWords(words...))
	}
	if json.Unmarshal(args["command"], &command) == nil && strings.HasPrefix(command, "apply_patch") {
		if m := regexp.MustCompile(`(?s)^apply_patch\s*<<\s*['"]?\w+['"]?\n(.*)\n\w+\s*$`).FindStringSubmatch(command); m != nil {
			patch = m[1]
		}
	}
	if patch == "" {
		return "execute_command"
	}
	delete(args, "command")
	delete(args, "timeout_seconds")
	put(args, "patch", patch)
	return "apply_patch"
}

// translateRange turns a last line into a number of lines.
func translateRange(args rawArguments) {
	last, _ := take[int](args, "end_line")
	other, _ := take[int](args, "line_end")
	if span, ok := take[[2]int](args, "view_range"); ok {
		put(args, "offset", span[0])
		last = span[1]
	}
	if first, _ := strconv.Atoi(strings.Trim(string(args["offset"]), `"`)); cmp.Or(last, other) > 0 {
		put(args, "limit", max(1, cmp.Or(last, other)-max(first, 1)+1))
	}
}

func translateSearch(args rawArguments) {
	take[string](args, "output_mode") // a list of matches answers each of them
	if folds, _ := take[bool](args, "-i"); folds {
		if pattern, ok := take[string](args, "pattern"); ok {
			put(args, "pattern", "(?i)"+pattern)
		}
	}
}
