#include "backend/catalog/administration.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/installation/backends.h"
#include "backend/installation/device_conf.h"
#include "backend/pki/certificates.h"
#include "base/files.h"

namespace jankbox::backend {
namespace {

Status CreateInstallation(const DataFolder& folder, const Address& address, const Backends& named) {
  JB_TRY(MakeFolders(folder.path));
  const Fd lock = JB_TRY(LockAsOwner(folder));
  JB_TRY(CheckUnused(folder));
  const Backends backends = JB_TRY(ClaimBackends(folder, named));

  const Certificates certificates = JB_TRY(MakeCertificates(address));
  JB_TRY(WriteFileDurably(folder.CaKey(), certificates.ca_key));
  JB_TRY(WriteFileDurably(folder.Ca(), certificates.ca, 0644));
  JB_TRY(WriteFileDurably(folder.Key(), certificates.server_key));
  JB_TRY(WriteFileDurably(folder.SpareKey(), JB_TRY(MakeKey())));
  JB_TRY(WriteFileDurably(folder.Certificate(), certificates.server, 0644));
  JB_TRY(OpenStore(folder, backends.store, {backends.installation}));
  const std::unique_ptr<Catalog> catalog =
      JB_TRY(OpenCatalog(folder, backends.catalog, {backends.installation}));
  const IssuedToken enrolment = JB_TRY(
      CreateToken(*catalog, CommandActor(), {.role = Role::kEnroller, .name = "init", .created = WallNow()}));
  const DeviceConf conf = JB_TRY(DeviceConfFor(folder, address, /*with_pins=*/false));
  JB_TRY(WriteFileDurably(folder.DeviceSettings(), conf.Text(enrolment.secret)));
  JB_TRY(WriteBackends(folder, backends));
  return WriteFileDurably(folder.UrlFile(), address.Url() + "\n", 0644);
}

Status RunInit(const config::Invocation& call) {
  const DataFolder folder = DataFolderOf(call);
  const Address address = JB_TRY(ParseServerUrl(call.Get("url").value_or("")));
  JB_TRY(CreateInstallation(folder, address, JB_TRY(BackendsFromOptions(call))));
  return PrintResult(
      call,
      JsonValue::Object(
          {{"url", address.Url()}, {"device_conf", folder.DeviceSettings()}, {"ca", folder.Ca()}}),
      Format("Made a server for {0} in {1}.\n"
             "Start it:             jankbox-server serve --data {1}{2}\n"
             "Copy to each device:  {3}  (it holds a secret)\n"
             "Then, on the device:  jankboxd --config device.conf\n",
             address.Url(), folder.path, ListenHint(address), folder.DeviceSettings()));
}

}  // namespace

config::Command InitCommand() {
  return WithLocation(
      {.name = "init",
       .summary = "Make a CA, a certificate and an enrolment token, and write DIR/device.conf.",
       .options = {{"url", "URL", "https://HOST:PORT, as devices will reach the server", /*required=*/true},
                   config::JsonOption()},
       .run = RunInit});
}

}  // namespace jankbox::backend
