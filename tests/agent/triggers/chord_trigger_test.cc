#include "agent/triggers/chord_trigger.h"

#include <gtest/gtest.h>
#include <linux/input-event-codes.h>

namespace jankbox::agent {
namespace {

TEST(ChordTrigger, FiresOnceForKeysOnTwoDevicesHoweverLongTheyRepeat) {
  ChordTrigger chord({KEY_VOLUMEDOWN, KEY_POWER});
  EXPECT_FALSE(chord.OnKey(1, KEY_POWER, true));
  EXPECT_TRUE(chord.OnKey(2, KEY_VOLUMEDOWN, true));
  EXPECT_FALSE(chord.OnKey(2, KEY_VOLUMEDOWN, true));
  EXPECT_FALSE(chord.OnKey(2, KEY_VOLUMEDOWN, false));
  EXPECT_TRUE(chord.OnKey(2, KEY_VOLUMEDOWN, true));
}

TEST(ChordTrigger, KeysThatWereLetGoDoNotCount) {
  ChordTrigger chord({KEY_VOLUMEDOWN, KEY_POWER});
  chord.OnKey(1, KEY_POWER, true);
  chord.OnKey(1, KEY_POWER, false);
  EXPECT_FALSE(chord.OnKey(2, KEY_VOLUMEDOWN, true));
  chord.Release(2);
  EXPECT_FALSE(chord.OnKey(1, KEY_POWER, true));
}

}  // namespace
}  // namespace jankbox::agent
