#include "backend/server/commands.h"

#include "backend/server/export.h"
#include "backend/server/https_server.h"
#include "backend/server/ingest.h"
#include "backend/server/installation.h"
#include "backend/server/routes.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

config::Option DataOption() { return {"data", "DIR", "the server's folder", /*required=*/true}; }
DataFolder DataFolderOf(const config::Invocation& call) { return {call.Get("data").value_or("")}; }

bool IsDefaultListenHost(const Address& address) {
  return address.host == "localhost" || address.host == "127.0.0.1";
}

// The --listen that lets devices reach `address`, when the default does not.
std::string ListenHint(const Address& address) {
  if (IsDefaultListenHost(address)) return "";
  return " --listen " + (address.IsIp() ? address : Address{"0.0.0.0", address.port}).Text();
}

Status RunInit(const config::Invocation& call) {
  const DataFolder folder = DataFolderOf(call);
  const Address address = JB_TRY(ParseServerUrl(call.Get("url").value_or("")));
  JB_TRY(CreateInstallation(folder, address));
  if (call.Has("json")) {
    return config::Print(
        JsonValue::Object(
            {{"url", address.Url()}, {"device_conf", folder.DeviceSettings()}, {"ca", folder.Ca()}})
            .Line());
  }
  return config::Print(
      Format("Made a server for {0} in {1}.\n"
             "Start it:             jankbox-server serve --data {1}{2}\n"
             "Copy to each device:  {3}  (it holds a secret)\n"
             "Then, on the device:  jankboxd --config device.conf\n",
             address.Url(), folder.path, ListenHint(address), folder.DeviceSettings()));
}

Status RunServe(const config::Invocation& call) {
  const DataFolder folder = DataFolderOf(call);
  std::optional<Address> listen;
  if (const auto text = call.Get("listen")) listen = JB_TRY(ParseListenAddress(*text));
  const Installation installation = JB_TRY(OpenInstallation(folder));
  const Services services{.catalog = *installation.catalog, .store = *installation.store};
  const std::string hint = listen ? "" : ListenHint(installation.address);

  HttpsOptions options{.listen = listen.value_or(Address{"127.0.0.1", installation.address.port}),
                       .certificate_file = folder.Certificate(),
                       .key_file = folder.Key()};
  options.handler = [&](const Request& request) { return Route(services, request); };
  options.on_listening = [&](const Address& bound) {
    Log("listening on {}{}", bound.Url(),
        hint.empty() ? "" : Format("; for devices to reach {}, add{}", installation.address.Url(), hint));
  };
  options.chore = [&] {
    if (const Status expired = ExpireUploads(services); !expired) LogLine(expired.error().message);
  };
  return ServeHttps(options);
}

JsonValue ExportedAsJson(const StoredBundle& bundle, const std::string& path) {
  return JsonValue::Object({{"id", bundle.id},
                            {"device", bundle.device},
                            {"path", path},
                            {"size_bytes", bundle.size},
                            {"sha256", bundle.sha256}});
}

Status RunExport(const config::Invocation& call) {
  const Installation installation = JB_TRY(OpenInstallation(DataFolderOf(call)));
  std::vector<JsonValue> written;
  Status last_loss;
  const auto report = [&](const StoredBundle& bundle, const Result<std::string>& path) -> Status {
    if (!path) {
      // Each loss gets one line, and the caller prints the last.
      if (!last_loss) LogLine(last_loss.error().message);
      last_loss =
          Fail("left out the bundle {}: {}; restore it from a backup", bundle.id, path.error().message);
    } else if (call.Has("json")) {
      written.push_back(ExportedAsJson(bundle, *path));
    } else {
      return config::Print(Format("{}  device {}  {}  {}\n", Printable(*path), bundle.device,
                                  FormatSize(bundle.size), bundle.triggers));
    }
    return {};
  };
  JB_TRY(ExportBundles(*installation.catalog, *installation.store, call.operands[0], report));
  if (call.Has("json"))
    JB_TRY(config::Print(JsonValue::Object({{"bundles", JsonValue::Array(written)}}).Line()));
  return last_loss;
}

}  // namespace

config::Command InitCommand() {
  return {
      .name = "init",
      .summary = "Make a CA, a certificate and an enrolment token, and write DIR/device.conf.",
      .options = {DataOption(),
                  {"url", "URL", "https://HOST:PORT, as devices will reach the server", /*required=*/true},
                  config::JsonOption()},
      .takes_settings = false,
      .run = RunInit};
}

config::Command ServeCommand() {
  return {
      .name = "serve",
      .summary = "Enrol devices and store their bundles, until SIGTERM or SIGINT.",
      .options = {DataOption(), {"listen", "ADDR:PORT", "the default is the port from init, on 127.0.0.1"}},
      .takes_settings = false,
      .run = RunServe};
}

config::Command ExportCommand() {
  return {.name = "export",
          .operands = "OUT",
          .summary = "Write each stored bundle to OUT/ID.tar.",
          .least_operands = 1,
          .most_operands = 1,
          .options = {DataOption(), config::JsonOption()},
          .takes_settings = false,
          .run = RunExport};
}

}  // namespace jankbox::backend
