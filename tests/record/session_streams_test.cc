#include "record/session_streams.h"

#include <gtest/gtest.h>

#include "bundle/streams/rows.h"
#include "tests/support/results.h"

namespace jankbox::record {
namespace {

constexpr const bundle::StreamSchema* kErrorsOnly[] = {&bundle::kSchemaOf<bundle::DsErrorRow>};

Nanos AddRow(SessionStreams& streams, Nanos mono) { return streams.Write(bundle::DsErrorRow{1, 5}, mono); }

TEST(SessionStreams, AFullFileIsClosedAndTheManifestComesLast) {
  bundle::Manifest manifest;
  SessionStreams streams(kErrorsOnly, manifest, {.rows_in_file = 2});
  for (const Nanos second : {1, 2, 3, 4, 5}) AddRow(streams, second * kSecond);
  std::string names;
  for (const SessionFile& file : Must(streams.Take(kMinute))) names += file.name + " ";
  EXPECT_EQ(names,
            "ds_error/ds_error_19700101_000001_000_0001.csv.zst "
            "ds_error/ds_error_19700101_000003_000_0002.csv.zst manifest.json ");
  EXPECT_EQ(manifest.streams["ds_error"].rows, 4u);
  EXPECT_EQ(streams.RowsSoFar()["ds_error"], 5u);
}

TEST(SessionStreams, ALateEventKeepsItsRowAndTheOrder) {
  bundle::Manifest manifest;
  SessionStreams streams(kErrorsOnly, manifest, {});
  AddRow(streams, 20);
  streams.CloseFiles();
  EXPECT_EQ(AddRow(streams, 19), 20);
}

TEST(SessionStreams, WhatAStuckDiskLeavesWaitingIsBoundedAndTheRestCounted) {
  bundle::Manifest manifest;
  SessionStreams streams(kErrorsOnly, manifest, {.rows_in_file = 1, .held_bytes = 10 * kKiB});
  for (Nanos time = 1; time <= 1000; ++time) AddRow(streams, time);
  streams.CloseFiles();
  EXPECT_LE(Must(streams.Take(1000)).size(), 12u);
  EXPECT_EQ(manifest.streams["ds_error"].rows + manifest.lost["rows_not_written"], 1000u);
  ASSERT_EQ(manifest.gaps.size(), 1u);
  EXPECT_EQ(manifest.gaps.back().end, 1000);
  AddRow(streams, 1001);
  streams.CloseFiles();
  EXPECT_TRUE(streams.has_closed_files());
}

TEST(SessionStreams, TheListOfGapsIsBoundedAndStillCoversThemAll) {
  bundle::Manifest manifest;
  SessionStreams streams(kErrorsOnly, manifest, {});
  for (Nanos time = 10; time <= 10'000; time += 10) streams.NoteGap(time, time + 1, bundle::kKernelGap);
  ASSERT_EQ(manifest.gaps.size(), 256u);
  EXPECT_EQ(manifest.gaps.back().begin, 2560);
  EXPECT_EQ(manifest.gaps.back().end, 10'001);
  EXPECT_EQ(manifest.complete_since, 10'001);
}

TEST(SessionStreams, FilesStayOpenLongerAsTheSessionAges) {
  EXPECT_EQ(RotationInterval(0), kSecond);
  EXPECT_EQ(RotationInterval(kMinute), 6 * kSecond);
  EXPECT_EQ(RotationInterval(7 * kDay), 30 * kSecond);
}

}  // namespace
}  // namespace jankbox::record
