cmake_minimum_required(VERSION 3.25)
project(sample_batches LANGUAGES CXX)

find_package(shoal REQUIRED)
add_executable(sample_batches sample_batches.cpp)
target_link_libraries(sample_batches PRIVATE shoal::client)
