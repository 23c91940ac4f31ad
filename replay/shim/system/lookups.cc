// Users, groups, hosts and services. libc would ask the machine that replays, so its answers are logged
// whole.
#include <grp.h>
#include <ifaddrs.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netdb.h>
#include <pwd.h>
#include <utmpx.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "replay/shim/call/marshal.h"
#include "replay/shim/call/table.h"

namespace jankbox::shim {
namespace {

constexpr int64_t kMaxList = 1 << 20;

template <class T>
T* New(size_t count = 1) {
  return static_cast<T*>(Allocate(count * sizeof(T)));
}

// Transfers a null-terminated list of strings or, if `size` is not zero, of blocks of that size.
void TransferList(Call& call, char**& list, size_t size = 0) {
  int64_t count = 0;
  while (!Replaying() && list != nullptr && list[count] != nullptr) ++count;
  call.Value(count);
  call.Require(count >= 0 && count < kMaxList);
  if (Replaying()) list = New<char*>(count + 1);
  for (int64_t at = 0; at < count; ++at) {
    if (size == 0) list[at] = call.String(list[at]);
    if (size != 0 && Replaying()) list[at] = New<char>(size);
    if (size != 0) call.Bytes(list[at], size);
  }
}

template <class... Texts>
void TransferTexts(Call& call, Texts&... texts) {
  ((texts = call.String(texts)), ...);
}

void Transfer(Call& call, passwd& user) {
  TransferTexts(call, user.pw_name, user.pw_passwd, user.pw_gecos, user.pw_dir, user.pw_shell);
  call.Value(user.pw_uid);
  call.Value(user.pw_gid);
}

void Transfer(Call& call, group& entry) {
  TransferTexts(call, entry.gr_name, entry.gr_passwd);
  call.Value(entry.gr_gid);
  TransferList(call, entry.gr_mem);
}

void Transfer(Call& call, hostent& host) {
  TransferTexts(call, host.h_name);
  TransferList(call, host.h_aliases);
  call.Value(host.h_addrtype);
  call.Value(host.h_length);
  call.Require(host.h_length > 0 && host.h_length <= 64);
  TransferList(call, host.h_addr_list, host.h_length);
}

void Transfer(Call& call, servent& service) {
  TransferTexts(call, service.s_name, service.s_proto);
  TransferList(call, service.s_aliases);
  call.Value(service.s_port);
}

void Transfer(Call& call, protoent& protocol) {
  TransferTexts(call, protocol.p_name);
  TransferList(call, protocol.p_aliases);
  call.Value(protocol.p_proto);
}

void Transfer(Call& call, utmpx& login) {
  call.Bytes(&login, offsetof(utmpx, ut_session));
  call.Value(login.ut_tv.tv_sec);
}

enum Key { kNoKey, kName, kNumber };

void DescribeKey(Call& call, Key key, long word) {
  if (key == kName) call.Text(reinterpret_cast<const char*>(word));
  if (key == kNumber) call.Number(static_cast<int>(word));
}

// Wraps a function that returns a pointer to libc's own entry, or null.
template <class Entry>
long LookUp(Hook& hook, Key key, const Words& words, const void* caller) {
  Call call(hook, caller);
  if (!call) return CallReal(hook, words);
  DescribeKey(call, key, words[0]);
  static constinit thread_local Entry* replayed = nullptr;
  Entry* entry = nullptr;
  const bool found =
      call.Run([&] { return (entry = reinterpret_cast<Entry*>(CallReal(hook, words))) != nullptr; });
  if (found && Replaying()) entry = replayed != nullptr ? replayed : replayed = New<Entry>();
  if (found) Transfer(call, *entry);
  if (std::is_same_v<Entry, hostent>) call.Value(h_errno);
  return reinterpret_cast<long>(entry);
}

// Wraps a reentrant function, whose arguments from `at` on are an entry, a buffer, its size and a result
// pointer.
template <class Entry, class Real>
long LookUpInto(Call& call, Entry* entry, Entry** result, Real real) {
  const long code = call.Run(real);
  const bool found = call.Transfer(!Replaying() && *result != nullptr) != 0;
  *result = found ? entry : nullptr;
  if (found && Replaying()) *entry = {};
  if (found) Transfer(call, *entry);
  return code;
}

template <class Entry>
long LookUpInto(Hook& hook, Key key, int at, const Words& words, const void* caller) {
  Call call(hook, caller);
  if (!call) return CallReal(hook, words);
  DescribeKey(call, key, words[0]);
  const long code =
      LookUpInto(call, reinterpret_cast<Entry*>(words[at]), reinterpret_cast<Entry**>(words[at + 3]),
                 [&] { return static_cast<int>(CallReal(hook, words)); });
  if constexpr (std::is_same_v<Entry, hostent>) call.Value(*reinterpret_cast<int*>(words[at + 4]));
  return code;
}

// In replay the list is laid out as libc does it, so that freeaddrinfo can free it.
void TransferAddresses(Call& call, addrinfo** next) {
  for (; call.Transfer(!Replaying() && *next != nullptr) != 0; next = &(*next)->ai_next) {
    if (Replaying())
      *next = static_cast<addrinfo*>(std::calloc(1, sizeof(addrinfo) + sizeof(sockaddr_storage)));
    addrinfo& entry = **next;
    for (int* field : {&entry.ai_flags, &entry.ai_family, &entry.ai_socktype, &entry.ai_protocol})
      call.Value(*field);
    if (Replaying()) entry.ai_addr = reinterpret_cast<sockaddr*>(&entry + 1);
    TransferSized(call, entry.ai_addr, entry.ai_addrlen, sizeof(sockaddr_storage));
    const char* name = call.String(entry.ai_canonname);
    if (Replaying() && name != nullptr) entry.ai_canonname = strdup(name);
  }
  *next = nullptr;
}

void TransferInterfaceAddress(Call& call, sockaddr*& address) {
  const int family = Replaying() || address == nullptr ? -1 : address->sa_family;
  const size_t size = family == AF_INET6    ? sizeof(sockaddr_in6)
                      : family == AF_PACKET ? sizeof(sockaddr_ll)
                                            : sizeof(sockaddr);
  const std::string_view bytes = call.Blob(address, family < 0 ? 0 : size);
  if (!Replaying() || bytes.empty()) return;
  address = reinterpret_cast<sockaddr*>(New<sockaddr_storage>());
  std::memcpy(address, bytes.data(), std::min(bytes.size(), sizeof(sockaddr_storage)));
}

}  // namespace

#define JB_LOOKUP(name, Entry, key)                                        \
  JB_WRAP(long, name, kBlocks, JB_WORDS) {                                 \
    return LookUp<Entry>(hook_##name, key, {a, b, c, d, e, f}, JB_CALLER); \
  }                                                                        \
  static_assert(true)
// Hooks a function and its reentrant form, whose entry is argument `at`.
#define JB_LOOKUPS(name, Entry, key, at)                                               \
  JB_WRAP(long, name##_r, kBlocks, JB_WORDS) {                                         \
    return LookUpInto<Entry>(hook_##name##_r, key, at, {a, b, c, d, e, f}, JB_CALLER); \
  }                                                                                    \
  JB_LOOKUP(name, Entry, key)

JB_LOOKUPS(getpwnam, passwd, kName, 1);
JB_LOOKUPS(getpwuid, passwd, kNumber, 1);
JB_LOOKUPS(getpwent, passwd, kNoKey, 0);
JB_LOOKUPS(getgrnam, group, kName, 1);
JB_LOOKUPS(getgrgid, group, kNumber, 1);
JB_LOOKUPS(getgrent, group, kNoKey, 0);
JB_LOOKUPS(gethostbyname, hostent, kName, 1);
JB_LOOKUP(gethostbyname2, hostent, kName);
JB_LOOKUP(gethostbyaddr, hostent, kNoKey);
JB_LOOKUP(gethostent, hostent, kNoKey);
JB_LOOKUPS(getservbyname, servent, kName, 2);
JB_LOOKUPS(getservbyport, servent, kNumber, 2);
JB_LOOKUPS(getservent, servent, kNoKey, 0);
JB_LOOKUPS(getprotobyname, protoent, kName, 1);
JB_LOOKUPS(getprotobynumber, protoent, kNumber, 1);
JB_LOOKUPS(getprotoent, protoent, kNoKey, 0);
JB_LOOKUP(getutxent, utmpx, kNoKey);
JB_LOOKUP(getutent, utmpx, kNoKey);
JB_ROW(setpwent, kPlain, kNothing);
JB_ROW(endpwent, kPlain, kNothing);
JB_ROW(setgrent, kPlain, kNothing);
JB_ROW(endgrent, kPlain, kNothing);
JB_ROW(if_nametoindex, kPlain, kInt, Text);
JB_ROW(if_indextoname, kPlain, kText, Int, TextResult);
JB_ROW(res_query, kBlocks, kInt, Text, Int, Int, OutResult(4), Int);
JB_ROW(res_search, kBlocks, kInt, Text, Int, Int, OutResult(4), Int);

JB_WRAP(int, gethostbyname2_r, kBlocks, const char* name, int family, hostent* host, char* buffer,
        size_t size, hostent** result, int* error) {
  const auto real = [&] {
    return JB_REAL(gethostbyname2_r)(name, family, host, buffer, size, result, error);
  };
  Call call(hook_gethostbyname2_r, JB_CALLER);
  if (!call) return real();
  const long code = LookUpInto(call.Text(name).Number(family), host, result, real);
  call.Value(*error);
  return static_cast<int>(code);
}

JB_WRAP(int, gethostbyaddr_r, kBlocks, const void* address, socklen_t address_size, int family, hostent* host,
        char* buffer, size_t size, hostent** result, int* error) {
  const auto real = [&] {
    return JB_REAL(gethostbyaddr_r)(address, address_size, family, host, buffer, size, result, error);
  };
  Call call(hook_gethostbyaddr_r, JB_CALLER);
  if (!call) return real();
  const long code = LookUpInto(call.Data(address, address_size), host, result, real);
  call.Value(*error);
  return static_cast<int>(code);
}

JB_WRAP(int, getgrouplist, kBlocks, const char* user, gid_t first, gid_t* groups, int* count) {
  const auto real = [&] { return JB_REAL(getgrouplist)(user, first, groups, count); };
  Call call(hook_getgrouplist, JB_CALLER);
  if (!call) return real();
  const int limit = *count;
  const long result = call.Text(user).Number(first).Number(limit).Run(real);
  call.Value(*count);
  call.Bytes(groups, std::max(std::min(*count, limit), 0) * sizeof(gid_t));
  return static_cast<int>(result);
}

JB_WRAP(int, getaddrinfo, kBlocks, const char* host, const char* service, const addrinfo* hints,
        addrinfo** found) {
  const auto real = [&] { return JB_REAL(getaddrinfo)(host, service, hints, found); };
  Call call(hook_getaddrinfo, JB_CALLER);
  if (!call) return real();
  const long code = call.Text(host).Text(service).Run(real);
  if (code == 0) TransferAddresses(call, found);
  return static_cast<int>(code);
}

JB_WRAP(int, getnameinfo, kBlocks, const sockaddr* address, socklen_t size, char* host, socklen_t host_size,
        char* service, socklen_t service_size, int flags) {
  const auto real = [&] {
    return JB_REAL(getnameinfo)(address, size, host, host_size, service, service_size, flags);
  };
  Call call(hook_getnameinfo, JB_CALLER);
  if (!call) return real();
  DescribeAddress(call, address, size);
  const long code = call.Number(flags).Run(real);
  if (code == 0 && host != nullptr) TransferText(call, host, host_size);
  if (code == 0 && service != nullptr) TransferText(call, service, service_size);
  return static_cast<int>(code);
}

// libc frees the list by its first entry alone.
JB_WRAP(int, getifaddrs, kPlain, ifaddrs** first) {
  Call call(hook_getifaddrs, JB_CALLER);
  if (!call) return JB_REAL(getifaddrs)(first);
  if (call.Run([&] { return JB_REAL(getifaddrs)(first); }) != 0) return -1;
  ifaddrs** next = first;
  for (; call.Transfer(!Replaying() && *next != nullptr) != 0; next = &(*next)->ifa_next) {
    if (Replaying())
      *next = next == first ? static_cast<ifaddrs*>(std::calloc(1, sizeof(ifaddrs))) : New<ifaddrs>();
    ifaddrs& entry = **next;
    TransferTexts(call, entry.ifa_name);
    call.Value(entry.ifa_flags);
    for (sockaddr** address : {&entry.ifa_addr, &entry.ifa_netmask, &entry.ifa_broadaddr}) {
      TransferInterfaceAddress(call, *address);
    }
  }
  *next = nullptr;
  return 0;
}

}  // namespace jankbox::shim
