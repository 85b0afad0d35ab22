#pragma once

// Shoal's C++ interface: Client to read and write a graph, ClusterServer to serve one, and the
// whole-graph jobs.

#include "actors/client.hpp"
#include "actors/cluster_server.hpp"
#include "actors/jobs.hpp"
