#include "backend/installation/device_conf.h"

#include "backend/pki/certificate_checks.h"
#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

std::string TrustLines(const DeviceConf& conf) {
  std::string text;
  if (!conf.root.empty()) text += Format("ca_certificate = {}\n", Base64(conf.root));
  if (!conf.pins.empty()) text += Format("pin = {}\n", Join(conf.pins, ", "));
  return text;
}

}  // namespace

std::string DeviceConf::Text(const std::string& enrol_token) const {
  return Format(
      "# All that a device needs in order to upload; give it to --config.\n"
      "# Keep it private: whoever has the token can enrol.\n"
      "[upload]\nurl = {}\n{}enrol_token = {}\n",
      url, TrustLines(*this), enrol_token);
}

Result<DeviceConf> DeviceConfFor(const DataFolder& folder, const Address& address, bool with_pins) {
  const std::string chain = JB_TRY(ReadFile(folder.Certificate()));
  const auto root = RootFor(chain, JB_TRY(ReadFile(folder.Ca())));
  if (!root) return root.error().In(folder.Certificate());
  DeviceConf conf{address.Url(), *root};
  if (!with_pins) return conf;
  for (const std::string& path : {folder.Key(), folder.SpareKey()}) {
    // An operator may keep the spare key elsewhere.
    if (path == folder.SpareKey() && access(path.c_str(), F_OK) != 0) continue;
    const auto pin = PinOf(JB_TRY(ReadFile(path)));
    if (!pin) return pin.error().In(path);
    conf.pins.push_back(*pin);
  }
  return conf;
}

Status RefreshDeviceConf(const DataFolder& folder, const Address& address) {
  const auto old = ReadFile(folder.DeviceSettings());
  if (!old) return old.error().system_code == ENOENT ? Status() : old.error();
  // Only the lines on trust are replaced, since an operator may have added others.
  std::string head;
  std::string tail;
  bool past_url = false;
  bool pinned = false;
  for (const std::string_view line : Split(Trim(*old), '\n')) {
    const std::string key = Lowercase(Trim(line.substr(0, line.find('='))));
    pinned = pinned || key == "pin";
    if (key != "pin" && key != "ca_certificate") (past_url ? tail : head) += Format("{}\n", line);
    past_url = past_url || key == "url";
  }
  const std::string trust = TrustLines(JB_TRY(DeviceConfFor(folder, address, pinned)));
  return WriteFileDurably(folder.DeviceSettings(), head + (past_url ? "" : "[upload]\n") + trust + tail);
}

}  // namespace jankbox::backend
