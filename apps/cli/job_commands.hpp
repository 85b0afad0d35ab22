#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "actors/client/jobs.hpp"
#include "apps/cli/commands.hpp"

namespace shoal::cli {

// The verbs for whole-graph jobs, and for the resources that they take.

struct PropagateArguments : GraphArguments {
  PropagateOptions options;
  ResultTarget target;
};

struct SurveyArguments : GraphArguments {
  bool json = false;
  bool prints_source = false;
  std::filesystem::path binary;
};

struct LeaseArguments : GraphArguments {
  std::string need;
  LeaseTerms terms;
  std::optional<double> duration;
};

void merge(const MergeRequest& request);
void propagate(const PropagateArguments& arguments);
void devices(const SurveyArguments& arguments);
void resources(const SurveyArguments& arguments);
void lease(const LeaseArguments& arguments);
void top(const GraphArguments& arguments);

}  // namespace shoal::cli
