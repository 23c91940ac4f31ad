//   bench-pool shape  best|atomic RATE...
//   bench-pool busy   best|atomic THREADS
//   bench-pool freeze best|atomic THREADS
#include <cstdio>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "bench/pool/trials.h"

namespace jankbox::bench {
namespace {

Status RunTrial(const std::vector<std::string_view>& arguments) {
  if (arguments.size() < 3) return Fail("give a trial, a write path and numbers");
  const auto path = arguments[1] == "atomic" ? buffer::WritePath::kAtomic : buffer::WritePath::kBest;
  std::vector<double> numbers;
  for (const std::string_view argument : std::span(arguments).subspan(2)) {
    const auto number = ParseNumber<double>(argument);
    if (!number || *number <= 0) return Fail("{} is not a positive number", Quoted(argument));
    numbers.push_back(*number);
  }
  if (arguments[0] == "shape") return RunShape(path, numbers);
  if (arguments[0] == "busy") return RunBusy(path, static_cast<uint32_t>(numbers[0]));
  if (arguments[0] == "freeze") return RunFreezes(path, static_cast<uint32_t>(numbers[0]));
  return Fail("there is no trial {}; give shape, busy or freeze", Quoted(arguments[0]));
}

}  // namespace
}  // namespace jankbox::bench

int main(int argc, char** argv) {
  const jankbox::Status status = jankbox::bench::RunTrial({argv + 1, argv + argc});
  if (!status) fprintf(stderr, "bench-pool: %s\n", status.error().message.c_str());
  return status ? 0 : 1;
}
