#include "backend/ingest/tus_headers.h"

#include "base/crypto/digest.h"
#include "base/text.h"

namespace jankbox::backend {

Result<std::map<std::string, std::string>> ParseTusMetadata(std::string_view header) {
  std::map<std::string, std::string> metadata;
  if (Trim(header).empty()) return metadata;
  for (const std::string_view pair : Split(header, ',')) {
    const std::vector<std::string_view> words = Words(pair);
    const auto value = FromBase64(words.size() == 2 ? words[1] : "");
    if (words.empty() || words.size() > 2 || !value || !metadata.emplace(words[0], *value).second) {
      return Fail("Upload-Metadata has {}; it takes unique keys, each with a base64 value", Quoted(pair));
    }
  }
  return metadata;
}

Response TusResponse(Response response) {
  response.headers["Tus-Resumable"] = kTusVersion;
  return response;
}

}  // namespace jankbox::backend
