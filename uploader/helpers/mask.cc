#include "uploader/helpers/mask.h"

#include "base/files.h"
#include "base/memory_file.h"
#include "bundle/pack/writer.h"
#include "uploader/helpers/confine.h"
#include "uploader/helpers/helper.h"

namespace jankbox::uploader {
namespace {

Status WriteMaskedText(const config::Settings& settings) {
  JB_TRY(Confine(settings.agent.helper_user));
  const Mapping key = JB_TRY(Mapping::ReadWholeFile(protocol::HelperFd::kKey));
  const events::Window masked = bundle::MaskText(JB_TRY(ReadAgentWindow()), settings, key.bytes());
  return WriteAll(protocol::HelperFd::kMasked, wire::Encode(masked));
}

}  // namespace

Status RunMaskHelper() {
  return RunAsHelper("mask", [](const config::Settings& settings) {
    const Status masked = WriteMaskedText(settings);
    return masked ? protocol::HelperReport{.outcome = protocol::HelperReport::Outcome::kDone}
                  : BlockedReport(masked.error());
  });
}

}  // namespace jankbox::uploader
