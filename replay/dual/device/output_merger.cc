#include "replay/dual/device/output_merger.h"

#include <algorithm>

namespace jankbox::replay {

std::string_view OutputMerger::Add(Side side, std::string_view bytes) {
  if (side == Side::kServer && !has_server_) return {};
  if (side == Side::kDevice) device_size_ += bytes.size();
  const size_t matched = side == leader_ ? 0 : Match(bytes);
  std::string_view fresh = bytes.substr(matched);
  const bool contradicts = side != leader_ && lead(leader_) > 0;
  if (!fresh.empty() && (contradicts || (side == Side::kServer && device_ended_))) NoteDifference();
  if (side == Side::kServer && !has_server_) fresh = {};
  if (!fresh.empty() && has_server_) {
    leader_ = side;
    lead_ += fresh;
  }
  const std::string_view shown = wait_for_both_ ? bytes.substr(0, matched) : fresh;
  (side == Side::kDevice || wait_for_both_ ? shown_from_device_ : shown_from_server_) += shown.size();
  return shown;
}

size_t OutputMerger::Match(std::string_view bytes) {
  const std::string_view lead = std::string_view(lead_).substr(lead_start_);
  const size_t size = std::ranges::mismatch(lead, bytes).in1 - lead.begin();
  matched_ += size;
  lead_start_ += size;
  if (lead_start_ > lead_.size() / 2) {
    lead_.erase(0, lead_start_);
    lead_start_ = 0;
  }
  return size;
}

void OutputMerger::NoteDifference() {
  if (lead(Side::kServer) > 0 && !wait_for_both_) wrong_ = WrongBytes{matched_, lead(Side::kServer)};
  differs_ = true;
  has_server_ = false;
  ForgetLead();
}

void OutputMerger::ForgetLead() {
  std::string().swap(lead_);
  lead_start_ = 0;
}

void OutputMerger::EndDevice() {
  device_ended_ = true;
  if (lead(Side::kServer) > 0) NoteDifference();
}

void OutputMerger::DropServer() {
  has_server_ = false;
  if (leader_ == Side::kDevice) ForgetLead();
}

std::string OutputMerger::Release() {
  if (!wait_for_both_ || !has_server_) return "";
  std::string held = leader_ == Side::kDevice ? lead_.substr(lead_start_) : "";
  shown_from_device_ += held.size();
  wait_for_both_ = has_server_ = false;
  ForgetLead();
  return held;
}

}  // namespace jankbox::replay
