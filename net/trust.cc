#include "net/trust.h"

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "net/failure.h"

namespace jankbox::net {
namespace {

Result<Trust> LoadCas(const config::Settings::Upload& settings) {
  if (!settings.ca_file.empty()) {
    const auto pem = ReadFile(settings.ca_file, 4 * kMiB);
    if (pem && pem->find("CERTIFICATE-----") != std::string::npos) {
      return Trust{*pem, "upload.ca_file " + settings.ca_file};
    }
    return Classified(FailureClass::kBlocked,
                      Format("upload.ca_file: {}; point it at the server's ca.pem",
                             pem ? settings.ca_file + " holds no PEM certificate" : pem.error().message));
  }
  if (settings.ca_certificate.empty()) return Trust{"", "the system's CAs"};
  if (!FromBase64(settings.ca_certificate)) {
    return Classified(FailureClass::kBlocked,
                      "upload.ca_certificate is not base64; copy it again from the server's device.conf");
  }
  constexpr size_t kPemLineLength = 64;
  std::string pem = "-----BEGIN CERTIFICATE-----\n";
  for (size_t at = 0; at < settings.ca_certificate.size(); at += kPemLineLength) {
    pem += settings.ca_certificate.substr(at, kPemLineLength) + "\n";
  }
  return Trust{pem + "-----END CERTIFICATE-----\n", "upload.ca_certificate"};
}

}  // namespace

Result<Trust> LoadTrust(const config::Settings::Upload& settings) {
  Trust trust = JB_TRY(LoadCas(settings));
  trust.pins = Join(settings.pins, ";");
  trust.proxy = settings.proxy;
  trust.addresses = settings.resolve;
  return trust;
}

}  // namespace jankbox::net
