// A clang-tidy plugin that keeps its checks out of system headers. clang-tidy 14 searches all of those in
// every unit, which takes most of its time, and then discards what it finds there.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

namespace {

bool HasUnusedForwardDeclaration(const clang::Decl* declaration) {
  if (auto* scope = llvm::dyn_cast<clang::NamespaceDecl>(declaration)) {
    return llvm::any_of(scope->decls(), HasUnusedForwardDeclaration);
  }
  auto* record = llvm::dyn_cast<clang::CXXRecordDecl>(declaration);
  return record != nullptr && !record->hasDefinition() && !record->isReferenced();
}

struct ScopeLimiter : clang::ASTConsumer {
  void HandleTranslationUnit(clang::ASTContext& context) override {
    std::vector<clang::Decl*> own;
    for (clang::Decl* declaration : context.getTranslationUnitDecl()->decls()) {
      if (!context.getSourceManager().isInSystemHeader(declaration->getLocation()))
        own.push_back(declaration);
    }
    // bugprone-forward-declaration-namespace compares those with the classes of every header.
    if (llvm::none_of(own, HasUnusedForwardDeclaration)) context.setTraversalScope(own);
  }
};

struct Plugin : clang::PluginASTAction {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance&, llvm::StringRef) override {
    return std::make_unique<ScopeLimiter>();
  }
  bool ParseArgs(const clang::CompilerInstance&, const std::vector<std::string>&) override { return true; }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const clang::FrontendPluginRegistry::Add<Plugin> kRegistration("tidy-scope", "skips system headers");

}  // namespace
