include_directories(SYSTEM ${CAF_INCLUDE_DIR})
link_libraries(shoal_runtime)

shoal_folder(. LIBRARIES ${CAF_CORE_LIBRARY})
shoal_folder(net
  LIBRARIES absl::strings CapnProto::capnp-rpc CapnProto::kj-tls civetweb::civetweb-cpp PkgConfig::curl
            PkgConfig::prometheus)
shoal_folder(server USES . net LIBRARIES absl::strings)
shoal_folder(client USES . net server)
