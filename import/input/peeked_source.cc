#include "import/input/peeked_source.h"

#include <memory>
#include <utility>

namespace jankbox::importer {

PeekedSource::PeekedSource(bundle::ByteSource source) : rest_(std::move(source)) {
  while (head_.size() < kHeadBytes && !ended_) {
    const Result<std::string_view> piece = rest_();
    if (!piece) status_ = piece.error();
    ended_ = !piece || piece->empty();
    if (!ended_) head_ += *piece;
  }
}

bundle::ByteSource PeekedSource::From(size_t offset) && {
  auto self = std::make_shared<PeekedSource>(std::move(*this));
  return [self, head = self->head().substr(offset)]() mutable -> Result<std::string_view> {
    if (!head.empty()) return std::exchange(head, {});
    JB_TRY(self->status_);
    return self->ended_ ? std::string_view() : self->rest_();
  };
}

}  // namespace jankbox::importer
