#pragma once

// Shoal's C++ interface: Client to read and write a graph, ClusterServer to serve one, and the
// whole-graph jobs.

#include "actors/client/client.hpp"
#include "actors/client/jobs.hpp"
#include "actors/server/cluster_server.hpp"
