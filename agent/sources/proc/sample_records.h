// Turns what the samplers read into records.
#pragma once

#include "agent/sources/proc/process_sampler.h"
#include "agent/sources/proc/thread_sampler.h"
#include "agent/sources/record_sink.h"
#include "agent/sources/text_table.h"

namespace jankbox::agent {

void WriteProcessSamples(const Sweep& sweep, TextTable& texts, RecordSink& sink);
void WriteThreadSamples(const FrozenProcess& process, TextTable& texts, RecordSink& sink);

}  // namespace jankbox::agent
