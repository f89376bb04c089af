#include "loaders/copy/by_dialect.h"

#include <map>
#include <utility>
#include <vector>

namespace windlass::loaders {
namespace {

using LoaderOfDialect = std::map<const sql::Dialect*, absl::StatusOr<std::unique_ptr<Loader>>>;

class ByDialectLoader final : public Loader {
 public:
  ByDialectLoader(std::string source, LoaderOfDialect loaders, const Loader& shown)
      : source_(std::move(source)), loaders_(std::move(loaders)), shown_(shown) {}

  absl::Status Run(Attempt& attempt) const override {
    WL_ASSIGN(const Loader* const loader, Choose(attempt));
    return loader->Run(attempt);
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(const Loader* const loader, Choose(attempt));
    return loader->Check(attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override { return shown_.Sequences(); }

 private:
  absl::StatusOr<const Loader*> Choose(Attempt& attempt) const {
    WL_ASSIGN(const database::Connection* const source, attempt.Source(source_));
    const auto& loader = loaders_.at(&source->dialect());
    if (!loader.ok()) return Failed(MessageOf(loader.status()));
    return loader->get();
  }

  std::string source_;
  LoaderOfDialect loaders_;
  const Loader& shown_;  // in a dry run, which does not connect to sources
};

}  // namespace

absl::StatusOr<std::unique_ptr<Loader>> MakeLoaderByDialect(
    const std::string& source, std::span<const sql::Dialect* const> dialects,
    const std::function<absl::StatusOr<std::unique_ptr<Loader>>(const sql::Dialect&)>& make) {
  if (dialects.size() == 1) return make(*dialects[0]);
  LoaderOfDialect loaders;
  const Loader* shown = nullptr;
  for (const sql::Dialect* dialect : dialects) {
    const auto& made = loaders.emplace(dialect, make(*dialect)).first->second;
    if (shown == nullptr && made.ok()) shown = made->get();
  }
  if (shown == nullptr) return loaders.at(dialects[0]).status();
  return std::make_unique<ByDialectLoader>(source, std::move(loaders), *shown);
}

}  // namespace windlass::loaders
