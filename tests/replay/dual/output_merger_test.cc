#include "replay/dual/device/output_merger.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace jankbox::replay {
namespace {

using MergedSide = OutputMerger::Side;

// Gives both copies to a merger, in pieces and an order that RapidCheck chooses.
struct Race {
  void Run(std::string_view device, std::string_view server) {
    size_t device_given = 0;
    size_t server_given = 0;
    while (device_given < device.size() || server_given < server.size()) {
      const bool is_device =
          server_given == server.size() || (device_given < device.size() && *rc::gen::arbitrary<bool>());
      size_t& given = is_device ? device_given : server_given;
      const std::string_view piece = (is_device ? device : server).substr(given, *rc::gen::inRange(1, 9));
      given += piece.size();
      shown += merger.Add(is_device ? MergedSide::kDevice : MergedSide::kServer, piece);
      if (device == server)
        RC_ASSERT(shown.size() == (wait_for_both ? std::min(device_given, server_given)
                                                 : std::max(device_given, server_given)));
    }
  }

  bool wait_for_both;
  OutputMerger merger{wait_for_both};
  std::string shown;
};

size_t CommonPrefix(const std::string& one, const std::string& other) {
  return std::ranges::mismatch(one, other).in1 - one.begin();
}

RC_GTEST_PROP(OutputMergerTest, EachByteIsShownOnceAndAsSoonAsItMayBe,
              (const std::string& text, bool wait_for_both)) {
  Race race{wait_for_both};
  race.Run(text, text);
  race.merger.EndDevice();
  RC_ASSERT(race.shown == text);
  RC_ASSERT(!race.merger.differs());
}

RC_GTEST_PROP(OutputMergerTest, NothingIsLostOrRepeatedWhenTheServerGoes,
              (const std::string& both, const std::string& servers, const std::string& rest)) {
  Race race{false};
  race.Run(both, both + servers);
  race.merger.DropServer();
  race.Run(servers + rest, "ignored");
  race.merger.EndDevice();
  RC_ASSERT(race.shown == both + servers + rest);
  RC_ASSERT(!race.merger.wrong());
}

RC_GTEST_PROP(OutputMergerTest, WithoutTheReportedBytesWhatWasShownIsTheDevices,
              (const std::string& both, const std::string& devices, const std::string& servers)) {
  Race race{false};
  race.Run(both + devices, both + servers);
  race.merger.EndDevice();
  if (const auto& wrong = race.merger.wrong()) {
    RC_ASSERT(wrong->size > 0u && wrong->offset == both.size() + CommonPrefix(devices, servers));
    race.shown.erase(wrong->offset, wrong->size);
  }
  RC_ASSERT(race.shown == both + devices);
  RC_ASSERT(race.merger.differs() == !devices.starts_with(servers));
}

RC_GTEST_PROP(OutputMergerTest, HeldOutputIsShownOnlyAsFarAsBothAgree,
              (const std::string& both, const std::string& devices, const std::string& servers)) {
  Race race{true};
  race.Run(both + devices, both + servers);
  race.merger.EndDevice();
  const size_t agreed = CommonPrefix(devices, servers);
  RC_ASSERT(race.shown == both + devices.substr(0, agreed));
  RC_ASSERT(race.merger.withheld() == devices.size() - agreed);
  RC_ASSERT(race.merger.Release() == (race.merger.differs() ? "" : devices.substr(agreed)));
}

}  // namespace
}  // namespace jankbox::replay
