// How a browser shows its session, and proves that a change was asked for by one of our own pages.
#pragma once

#include <string>
#include <string_view>

#include "backend/http/http.h"

namespace jankbox::backend {

// Empty if it has none. A request with an Authorization header is judged by that alone, so it has none.
std::string SessionOf(const Request& request);
// A value for Set-Cookie. With no secret, it removes the cookie.
std::string SessionCookie(std::string_view secret);

// Only pages of this origin can learn it, and it does not reveal the secret.
std::string CsrfToken(std::string_view secret);
// Whether it would change something on the strength of the cookie alone.
bool LacksCsrfToken(const Request& request);

}  // namespace jankbox::backend
