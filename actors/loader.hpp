#pragma once

#include "actors/reader.hpp"
#include "runtime/sampling/epoch_plan.hpp"

namespace shoal {

struct LoaderSetup {
  std::shared_ptr<const EpochPlan> plan;
  std::size_t prefetch = 1;
  ReaderPool readers;
  ReadContext context;  ///< Its view serves the whole epoch.
};

/// Starts on the first batches at once.
[[nodiscard]] LoaderActor spawn_loader(caf::actor_system& system, LoaderSetup setup);

}  // namespace shoal
