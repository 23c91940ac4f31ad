#include "tests/backend/routes_fixture.h"

namespace jankbox::backend {
namespace {

class RouterTest : public RoutesFixture {
 protected:
  static Result<Answer> Echo(const backend::Call& call) {
    const int64_t number = JB_TRY(call.QueryNumber("n", 7, 10));
    return Response{.body = Format("{}|{}|{}|{}", call.path.at("name"), call.Query("q"), number, call.body)};
  }

  RouterTest() {
    AddRoutes({{"GET", "/echo/{name}", Role::kDevice, Echo, 0, {"q", "n"}},
               {"PUT", "/echo/{name}", Role::kDevice, Echo, 4}});
  }
};

TEST_F(RouterTest, DecodesParameters) {
  EXPECT_EQ(Call("GET", "/echo/a%2Fb+c?q=x+y%26%3d&n=10").body, "a/b+c|x y&=|10|");
  EXPECT_EQ(Call("GET", "/echo/%zz%4?&q&").body, "%zz%4||7|");
  EXPECT_EQ(Call("GET", "/echo/%00").body, "\uFFFD||7|");
  for (const char* bad : {"11", "-1", "x"}) EXPECT_EQ(Call("GET", Format("/echo/a?n={}", bad)).status, 400);
}

TEST_F(RouterTest, RefusesAParameterThatItWouldNotRead) {
  const auto refusal = [&](const char* method, const char* target) {
    const Response response = Call(method, target);
    return response.status == 400 ? JsonStringMember(response.body, "error").value_or("") : "";
  };
  EXPECT_EQ(refusal("GET", "/echo/a?n=1&QQ=x"), R"(there is no parameter "QQ"; did you mean q?)");
  EXPECT_EQ(refusal("GET", "/echo/a?n=1&%6e=2"), "the parameter n is given twice; give one value");
  EXPECT_EQ(refusal("PUT", "/echo/a?n=1"), R"(there is no parameter "n"; this route takes none)");
}

TEST_F(RouterTest, TellsAWrongMethodFromAWrongPath) {
  EXPECT_EQ(Call("HEAD", "/echo/a").status, 200);
  EXPECT_EQ(Call("DELETE", "/echo/a").headers.at("Allow"), "GET, PUT");
  for (const char* path : {"/echo", "/echo/", "/echo/a/b", ""})
    EXPECT_EQ(Call("GET", path).status, 404) << path;
}

TEST_F(RouterTest, ReadsABodyUpToItsLimit) {
  EXPECT_EQ(Complete(Begin("PUT", "/echo/a"), "1234").body, "a||7|1234");
  EXPECT_EQ(Complete(Begin("PUT", "/echo/a"), "12345").status, 413);
  EXPECT_EQ(Call("PUT", "/echo/a", {{"content-length", "5"}}).status, 413);
  EXPECT_EQ(Complete(Begin("PUT", "/echo/a"), "12", /*whole=*/false).status, 400);
}

}  // namespace
}  // namespace jankbox::backend
