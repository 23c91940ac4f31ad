// Lets the end-to-end tests start the real helpers one at a time, with the descriptors that the agent gives
// them. It prints JSON lines: the helper's pid, each of its reports, and how it ended.
#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/files.h"
#include "base/json/json.h"
#include "base/memory_file.h"
#include "base/packet_socket.h"
#include "base/text.h"
#include "config/command_line.h"
#include "config/load.h"
#include "protocol/helper_messages.h"
#include "tests/bundle/window_builder.h"

namespace jankbox {
namespace {

using protocol::HelperFd;

WindowBuilder WindowFor(const config::Invocation& call) {
  WindowBuilder builder = WindowBuilder::Jank();
  builder.settings = call.settings;
  builder.window.id = call.Get("id").value_or(builder.window.id);
  builder.AddRequests(ParseNumber<size_t>(call.Get("requests").value_or("0")).value_or(0));
  events::Glitch& glitch = builder.window.glitches.front();
  glitch.kind = ParseEnum<events::GlitchKind>(call.Get("kind").value_or("")).value_or(glitch.kind);
  if (call.Has("report")) glitch.kind = events::GlitchKind::kReport;
  glitch.app = call.Get("app").value_or(glitch.app);
  if (const auto length = ParseDuration(call.Get("length").value_or(""))) glitch.start = glitch.end - *length;
  return builder;
}

JsonValue ReportAsJson(const protocol::HelperReport& report) {
  const std::string outcomes[] = {"working", "done", "retry", "blocked"};
  JsonValue::Members members = {{"outcome", outcomes[static_cast<size_t>(report.outcome)]},
                                {"problem", report.problem},
                                {"retry_after", report.retry_after / kSecond}};
  if (const auto& spool = report.spool) {
    members.emplace_back(
        "spool", JsonValue::Object({{"pending", spool->pending},
                                    {"set_aside", spool->set_aside},
                                    {"uploaded", spool->uploaded},
                                    {"lost", JsonValue::Object({spool->lost.begin(), spool->lost.end()})}}));
  }
  return JsonValue::Object(members);
}

// `descriptors` become kChannel and those after it. SIGTERM starts out blocked, as under a signalfd.
[[noreturn]] void BecomeHelper(const char* name, const std::vector<Fd>& descriptors) {
  const std::string program = ParentFolder(ReadLink("/proc/self/exe")) + "/../../bin/jankbox";
  std::vector<int> clear_of_targets;
  clear_of_targets.reserve(descriptors.size());
  for (const Fd& fd : descriptors) clear_of_targets.push_back(fcntl(fd.get(), F_DUPFD_CLOEXEC, 100));
  int target = HelperFd::kChannel;
  for (const int fd : clear_of_targets) dup2(fd, target++);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  execl(program.c_str(), "jankbox", name, nullptr);
  _exit(127);
}

Status Drive(const char* name, const std::vector<std::string>& inputs) {
  std::array<Fd, 2> channel = JB_TRY(MakePacketSocketPair());
  std::vector<Fd> descriptors;
  descriptors.push_back(std::move(channel[1]));
  for (const std::string& input : inputs) descriptors.push_back(JB_TRY(MakeSealedMemoryFile("input", input)));
  const pid_t helper = fork();
  if (helper < 0) return FailErrno("cannot fork");
  if (helper == 0) BecomeHelper(name, descriptors);
  descriptors.clear();

  JB_TRY(config::Print(JsonValue::Object({{"pid", helper}}).Line()));
  while (const auto packet = AwaitPacket(channel[0].get(), kNever)) {
    const auto report = wire::Decode<protocol::HelperReport>(packet->bytes);
    if (!report) return Fail("the helper sent something that is not a report");
    JB_TRY(config::Print(ReportAsJson(*report).Line()));
  }
  int status = 0;
  waitpid(helper, &status, 0);
  return config::Print(
      JsonValue::Object({{"exit", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status)}}).Line());
}

Status DrivePack(const config::Invocation& call) {
  const WindowBuilder builder = WindowFor(call);
  return Drive("pack", {config::EncodeSettings(call.settings), std::string(WindowBuilder::kKey),
                        wire::Encode(builder.window), builder.Blocks()});
}

Status DriveSync(const config::Invocation& call) {
  return Drive("sync", {config::EncodeSettings(call.settings)});
}

Status PrintBundle(const config::Invocation& call) { return config::Print(WindowFor(call).Bundle()); }

}  // namespace
}  // namespace jankbox

int main(int argc, char** argv) {
  const std::vector<jankbox::config::Option> window = {
      {"id", "HEX", "the bundle's id"},      {"requests", "COUNT", "block requests to add"},
      {"kind", "KIND", "the glitch's kind"}, {"app", "NAME", "its app"},
      {"length", "TIME", "its length"},      {"report", "", "make it a user's report"}};
  return jankbox::config::RunSubcommand(
      "helper_driver", "Stand where the agent does, for tests.",
      {{.name = "pack", .summary = "Run jankbox pack.", .options = window, .run = jankbox::DrivePack},
       {.name = "sync", .summary = "Run jankbox sync.", .run = jankbox::DriveSync},
       {.name = "bundle",
        .summary = "Write a bundle to stdout.",
        .options = window,
        .run = jankbox::PrintBundle}},
      argc, argv);
}
