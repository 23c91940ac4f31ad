// A log holds the variables on a short list, and those that the program asks for by name.
// A `variable` here is a whole NAME=VALUE.
#pragma once

namespace jankbox::shim {

// Returns null if the variable is not set. Unlike getenv, this function cannot be replaced by the program.
char* FindVariable(const char* name);
const char* ValueOf(const char* variable);

// `kept` lists further names, as ",A,B,".
bool IsLoggedVariable(const char* variable, const char* kept);
void HideShimVariables();

}  // namespace jankbox::shim
