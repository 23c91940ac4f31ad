// Flags, help, errors and exit codes, the same for every program: 0 on success, 1 on failure and 2 on
// wrong usage, with one line on stderr.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/load.h"
#include "config/settings.h"

namespace jankbox::config {

struct Option {
  std::string name;   // "output" or, with a short form, "output,o".
  std::string value;  // Its placeholder in the help, such as "DIR". Empty for a switch.
  std::string help;
  bool required = false;
};

inline Option JsonOption() { return {"json", "", "print the result as JSON"}; }

struct Invocation {
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> options;
  Settings settings;  // Loaded when the command takes settings.
  Sources sources;    // The files and flags that `settings` came from.

  bool Has(const std::string& option) const { return options.contains(option); }
  // Returns the option's last value, if it was given.
  std::optional<std::string> Get(const std::string& option) const;
};

struct Command {
  static constexpr size_t kAny = static_cast<size_t>(-1);

  std::string name;
  std::string operands;  // As the usage line shows them, such as "BUNDLE...".
  std::string summary;
  size_t least_operands = 0;
  size_t most_operands = 0;
  std::vector<Option> options;
  bool takes_settings = true;  // Accepts --config and every --section.key.
  bool hidden = false;         // Started by another program, not by people.
  std::function<Status(const Invocation&)> run;
  std::vector<Command> subcommands;  // If there are any, only `name` and `summary` are used.
};

// Runs a program that has no subcommands; `command.name` is the program's name. Returns the exit code.
int RunCommand(const Command& command, int argc, char** argv);
// Runs the subcommand that the arguments name. Returns the exit code.
int RunSubcommand(std::string_view program, std::string_view summary, const std::vector<Command>& commands,
                  int argc, char** argv);

// Writes a result to stdout.
Status Print(std::string_view text);

// Reads an option that gives a limit: a size, a time or a count, which must be above zero. Leaves `limit`
// unchanged when the option is absent. `most`, if given, is the maximum in the option's own syntax.
template <class T, class Value>
Status ReadLimitOption(const Invocation& call, const std::string& name,
                       Result<Value> (*parse)(std::string_view), T& limit, std::string_view most = {}) {
  const std::optional<std::string> text = call.Get(name);
  if (!text) return {};
  const Result<Value> value = parse(*text);
  if (!value) return FailUsage("--{}: {}", name, value.error().message);
  if (*value <= 0) return FailUsage("--{} must be above zero", name);
  if (!most.empty() && *value > JB_TRY(parse(most))) return FailUsage("--{} must be at most {}", name, most);
  limit = static_cast<T>(*value);
  return {};
}

}  // namespace jankbox::config
