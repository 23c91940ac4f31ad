// libc would take the time zone from the machine that replays, so its conversions are logged. Locales are too
// large for that: replay needs the same ones installed, and stops if they are not.
#include <clocale>
#include <ctime>

#include "replay/shim/call/table.h"

namespace jankbox::shim {
namespace {

void TransferZone(Call& call) {
  for (char*& name : tzname) {
    char* logged = call.String(name);
    if (Replaying()) name = logged;
  }
  const long offset = call.Transfer(timezone);
  const int has_summer_time = static_cast<int>(call.Transfer(daylight));
  if (!Replaying()) return;
  timezone = offset;
  daylight = has_summer_time;
}

void TransferTime(Call& call, tm& time) {
  for (int* field : {&time.tm_sec, &time.tm_min, &time.tm_hour, &time.tm_mday, &time.tm_mon, &time.tm_year,
                     &time.tm_wday, &time.tm_yday, &time.tm_isdst}) {
    call.Value(*field);
  }
  call.Value(time.tm_gmtoff);
  time.tm_zone = call.String(Replaying() ? nullptr : time.tm_zone);
  TransferZone(call);
}

template <class Real>
tm* ToLocal(Call& call, const time_t* seconds, tm* time, Real real) {
  if (call.Number(*seconds).Run([&] { return (time = real()) != nullptr; }) == 0) return nullptr;
  TransferTime(call, *time);
  return time;
}

}  // namespace

JB_WRAP(void, tzset, kPlain) {
  Call call(hook_tzset, JB_CALLER);
  if (!call) return JB_REAL(tzset)();
  call.Run([] { return JB_REAL(tzset)(), 0; });
  TransferZone(call);
}

JB_WRAP(tm*, localtime_r, kPlain, const time_t* seconds, tm* time) {
  const auto real = [&] { return JB_REAL(localtime_r)(seconds, time); };
  Call call(hook_localtime_r, JB_CALLER);
  return call ? ToLocal(call, seconds, time, real) : real();
}

JB_WRAP(tm*, localtime, kPlain, const time_t* seconds) {
  static constinit tm replayed{};
  const auto real = [&] { return JB_REAL(localtime)(seconds); };
  Call call(hook_localtime, JB_CALLER);
  return call ? ToLocal(call, seconds, &replayed, real) : real();
}

JB_WRAP(time_t, mktime, kPlain, tm* time) {
  Call call(hook_mktime, JB_CALLER);
  if (!call) return JB_REAL(mktime)(time);
  for (const int field :
       {time->tm_year, time->tm_mon, time->tm_mday, time->tm_hour, time->tm_min, time->tm_sec}) {
    call.Number(field);
  }
  const time_t seconds = call.Run([&] { return JB_REAL(mktime)(time); });
  if (call.Transfer(seconds != -1 || errno == 0) != 0) TransferTime(call, *time);
  return seconds;
}
JB_ALIAS(timelocal, mktime);

JB_ROW(ctime, kPlain, kText);
JB_ROW(ctime_r, kPlain, kText, Ignored, TextResult);

// Only formats that use the time zone are logged. The others really run in replay, so that checkers see them.
JB_WRAP(size_t, strftime, kPlain, char* text, size_t size, const char* format, const tm* time) {
  using namespace words;
  static constexpr Row kRow{kLong, {OutText(1), Long, Text}};
  const bool needs_zone =
      __builtin_strstr(format, "%s") != nullptr || __builtin_strstr(format, "%Z") != nullptr;
  if (!needs_zone) return JB_REAL(strftime)(text, size, format, time);
  return Interpose(hook_strftime, kRow, {(long)text, (long)size, (long)format, (long)time}, JB_CALLER);
}

// setlocale really runs in replay too. Its result is logged as an argument, so that a different locale is a
// divergence.
JB_WRAP(char*, setlocale, kPlain, int category, const char* name) {
  if (name == nullptr) return JB_REAL(setlocale)(category, name);
  Call call(hook_setlocale, JB_CALLER);
  char* chosen = JB_REAL(setlocale)(category, name);
  if (call) call.Number(category).Text(chosen).Run(0);
  return chosen;
}

}  // namespace jankbox::shim
